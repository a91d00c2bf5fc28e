// Factors a triangle in shared memory, left-looking, eight columns at a time.
//
// The first warps factor a column of squares, with a lane to a row. Meanwhile the others subtract
// all earlier columns from the next one, which leaves one product a column on the critical path.
// A pivot square's factor goes into the spare square, since other warps may still read the pivot.
#pragma once
#include "../float64/lines.cuh"

#include <type_traits>

namespace f64 {

// One step of Halley's method, with no branch. Zero, Inf and subnormal numbers give NaN or Inf.
__device__ __forceinline__ double rsqrt_of_normal(double x) {
  const double guess = ptx::rsqrt_estimate(x), error = std::fma(-x, guess * guess, 1.0);
  return std::fma(std::fma(0.375, error, 0.5), guess * error, guess);
}

// A lane's entries of a lower triangular square, with anything else blanked.
__device__ __forceinline__ Square lower_part(Square square, int lane) {
  const int below = own_row(lane) - own_column(lane);
  return {below >= 0 ? square.x : 0, below >= 1 ? square.y : 0};
}

// With `Inverts`, idle lanes solve an identity along with each column of a whole tile.
template <int Squares, int Warps, bool Inverts = false>
class Potrf {
  static constexpr int kSquaresAtOnce = 32 / kSide, kHelpers = Warps - Inverts;
  static_assert(Squares + Inverts <= kSquaresAtOnce * Warps);

 public:
  struct Pivots {
    alignas(16) double values[Squares * kSide];  // The diagonal, before its roots are taken.
    std::conditional_t<Inverts, SharedSquare[Squares], char> inverses;  // Negated and transposed.

    // A barrier must follow.
    __device__ __forceinline__ void init(int warp) {
      const int lane = hint::fresh_lane(), below = own_row(lane) - own_column(lane);
      const OwnSquares own(inverses);
      for (int j = warp; j < Squares; j += Warps)
        own[j] = {-double(below == 0), -double(below == 1)};
    }
  };

  __device__ __forceinline__ Potrf(Triangle<Squares>& triangle, Pivots& pivots, int n, int warp)
      : triangle_(triangle), pivots_(pivots), n_(n), size_(ceil_div(n, kSide)), warp_(warp) {}

  // The whole thread block runs it, after a barrier, and ends at one. Warp 0 gets LAPACK's `info`.
  // With `Inverts`, the last warp calls finished(j) once column j of squares is final.
  template <class Finished>
  __device__ __forceinline__ int run(Finished finished) {
    // Past the matrix, it goes on as an identity.
    if (const int row = n_ + threadIdx.x; row < size_ * kSide)
      triangle_.squares[triangle_.index(size_ - 1, size_ - 1)].entry(row % kSide, row % kSide) = 1;
    if (n_ % kSide) meet();

    const int lane = hint::fresh_lane(), depth = kSquaresAtOnce * warp_ + lane / kSide;
    SharedSquare* column = hint::settled_shared(triangle_.squares + 1);
    Pivots& pivots = *hint::settled_shared(&pivots_);
    OwnSquares right(column + 1), own(column + 1 + 2 * warp_);
#pragma unroll 1
    for (int j = 0;; ++j) {
      const int count = size_ - j, to_next = Squares + 1 - j;
      const bool is_busy = kSquaresAtOnce * warp_ < count + Inverts;
      if (is_busy) factor_column(column, count, depth, lane % kSide, pivots, j);
      if ((!is_busy || Squares > kSquaresAtOnce * (Warps - 1)) && j > 0)
        warp_ < kHelpers ? look_ahead(j + 1) : finished(j - 1);
      meet();
      if (count == 1) break;
#pragma unroll
      for (int i = 0; i < Squares - 1; i += 2 * Warps)
        if (i + 2 * warp_ < count - 1) subtract_column(own, i, to_next - 1 + i, right[0]);
      column += to_next, right += to_next, own += to_next;
      meet();
    }
    if (warp_ == kHelpers) finished(size_ - 1);
    return info_;
  }

  // The squares above the diagonal, whose zeros can go while the input loads. Stores by lines take
  // them along with the factor instead.
  static __device__ __forceinline__ void store_early(const Window& to, int n, int warp) {
    if (!to.suits_squares()) return;
    const int size = ceil_div(n, kSide);
    to.with_cursor([&](auto corner) {
#pragma unroll 1
      for (int i = warp; i < size; i += Warps) {
        auto next = corner.moved(i, i);
#pragma unroll 2
        for (int j = i + 1; j < size; ++j) (next = next.moved(0, 1)).template store<true>({});
      }
    });
  }

  // The rest of the n x n window.
  __device__ __forceinline__ void store(const Window& to) const {
    const OwnSquares own(triangle_.squares);
    if (to.suits_squares())
      return to.with_cursor([&](auto corner) {
#pragma unroll 1
        for (int j = warp_; j < size_; j += Warps) {
          auto next = corner.moved(j, j);
          next.store(finished_pivot(own, j));
#pragma unroll 2
          for (int i = j + 1; i < size_; ++i)
            (next = next.moved(1, 0)).store(own[triangle_.index(i, j)]);
        }
      });
#pragma unroll 1
    for (int j = warp_; j < size_; j += Warps) own[triangle_.index(j, j)] = finished_pivot(own, j);
    meet();
    const auto entry = [&](int i, int j, int row, int column) {
      return j > i ? 0 : triangle_.squares[triangle_.index(i, j)].entry(row, column);
    };
    store_by_lines<Warps>(to.first_rows(n_).first_columns(n_), warp_, entry);
  }

 private:
  static __device__ void meet() { Warps == 1 ? ptx::sync_warp() : ptx::sync_block(); }

  __device__ __forceinline__ Square finished_pivot(const OwnSquares& own, int j) const {
    const int lane = hint::fresh_lane(), below = own_row(lane) - own_column(lane);
    const double root = std::sqrt(pivots_.values[j * kSide + own_row(lane)]);
    const Square pivot = lower_part(own[triangle_.spare(j)], lane);
    return {below == 0 ? root : pivot.x, below == 1 ? root : pivot.y};
  }

  static __device__ __forceinline__ void subtract(Square& from, Square old, Square sum) {
    from = {old.x - sum.x, old.y - sum.y};
  }

  // From two squares of the next column. Past its end, the second is a spare one.
  static __device__ __forceinline__ void subtract_column(const OwnSquares& own, int from, int to,
                                                         Square right) {
    ptx::mma_m16n8k8(own[to], own[to + 1], own[from], own[from + 1], {-right.x, -right.y});
  }

  // Subtracts all columns but the last from column j. If all warps have factored, all take part.
  __device__ __forceinline__ void look_ahead(int j) const {
    const int busy = unsigned(size_ - j + Inverts + kSquaresAtOnce) / kSquaresAtOnce;
    const int first = busy < kHelpers ? busy : 0;
    if (warp_ < first) return;
    const OwnSquares start(triangle_.squares + 1 + j);
#pragma unroll 1
    for (int i = 2 * (warp_ - first); i < size_ - j; i += 2 * (kHelpers - first)) {
      const int second = min(i + 1, size_ - j - 1);
      OwnSquares own = start;
      Square top = {}, bottom = {};
#pragma unroll 2
      for (int k = 0; k < j - 1; own += Squares - k++)
        ptx::mma_m16n8k8(top, bottom, own[i], own[second], own[0]);
      own += Squares - j + 1;
      const Square old_top = own[i], old_bottom = own[second];
      subtract(own[i], old_top, top);
      if (second > i) subtract(own[second], old_bottom, bottom);
    }
  }

  // Each lane factors the whole pivot square, since shuffles would take longer than that work, and
  // solves its own row against it. The result is finite unless some inverse root was not.
  template <class InverseRoot>
  static __device__ __forceinline__ double solve_row(SharedSquare& pivot, double (&x)[kSide],
                                                     double* pivots, InverseRoot inverse_root) {
    double a[kSide][kSide], scale = 0;
#pragma unroll
    for (int i = 0; i < kSide; ++i) pivot.read_row(i, a[i]);
#pragma unroll
    for (int k = 0; k < kSide; ++k) {
      if (threadIdx.x == 0) pivots[k] = a[k][k];
      scale = inverse_root(k, a[k][k]);
      x[k] *= scale;
#pragma unroll
      for (int i = 0; i < kSide; ++i) {
        if (i <= k) continue;
        a[i][k] *= scale;
#pragma unroll
        for (int c = 0; c < kSide; ++c)
          if (k < c && c <= i) a[i][c] = std::fma(-a[i][k], a[c][k], a[i][c]);
        x[i] = std::fma(-x[k], a[i][k], x[i]);
      }
    }
    return scale;
  }

  // This lane has that row of square `depth`. Past the last square, it writes nothing.
  __device__ __forceinline__ void factor_column(SharedSquare* column, int count, int depth, int row,
                                                Pivots& pivots, int j) {
    SharedSquare* own = depth < count ? column + depth : column;
    if constexpr (Inverts)
      if (depth == count) own = pivots.inverses + j;
    double x[kSide], *values = pivots.values + j * kSide;
    own->read_row(row, x);
    const auto quickly = [](int, double pivot) { return rsqrt_of_normal(pivot); };
    if (hint::rarely(!(solve_row(*column, x, values, quickly) <= DBL_MAX))) {
      hint::reload_shared();
      own->read_row(row, x);
      solve_row(*column, x, values, [&](int k, double pivot) {
        if (!(pivot > 0) && !info_) info_ = j * kSide + k + 1;  // As in LAPACK, +Inf is sound.
        return rsqrt(pivot);
      });
      ptx::sync_warp();
      const bool is_infinite = Inverts && depth == 0 && values[row] == INFINITY;
#pragma unroll
      for (int k = 0; k < kSide; ++k) x[k] = is_infinite && k == row ? INFINITY : x[k];
    }
    if (depth < count + Inverts) own[-(depth == 0)].write_row(row, x);
  }

  Triangle<Squares>& triangle_;
  Pivots& pivots_;
  const int n_, size_, warp_;
  int info_ = 0;
};

}  // namespace f64
