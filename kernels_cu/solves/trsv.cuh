// trsv: a few right-hand sides at any n, in plain FP32. Reading the triangle is most of its work.
//
// A warp owns 32 rows of the triangle, a lane to a row. It works along them in squares, subtracting
// each one's product as the solution appears, and then substitutes in the square on the diagonal.
// It hands its solution to the rest of its thread block through shared memory, and to later ones
// through words in global memory, which they poll. Thread blocks take their rows by ticket, so each
// waits only for ones that have started.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../potrf/tile/counters.cuh"
#include "../potrf/tile/pipeline.cuh"
#include "sweep.cuh"

#include <algorithm>

namespace trsv {

constexpr int kSide = 32, kMostWarps = 8;

struct Job {
  Sweep<Matrices> sweep;
  // If one thread block holds the rows, these are not used. Otherwise they start as zeros.
  dataflow::Counter* tickets;
  uint32_t* posted;  // Each solution, with its bits inverted. 0 means "not yet".

  static int64_t bytes(int batch, int n, int count) {
    if (n <= kMostWarps * kSide) return 0;
    return sizeof(*tickets) + sizeof(*posted) * batch * count * ceil_div(n, kSide) * kSide;
  }
};

using Square = float[kSide][kSide + 1];  // The padding spreads a column over the banks.
using Squares = Pipeline<Square, 2, 1, 1>;

template <int Count, int Warps>
struct Shared {
  alignas(16) float solved[Warps][Count][kSide];
  Squares squares[Warps];
  Events<Warps> ready;
  unsigned ticket;
};

// A warp's rows of the triangle, square by square as far as the diagonal. Each copy takes one line
// of adjacent entries, which is a row or a column.
class Rows {
 public:
  __device__ __forceinline__ Rows(const Sweep<Matrices>& sweep, unsigned matrix, int top,
                                  Squares& squares)
      : triangle_(sweep.triangle), producer_{squares}, consumer_{squares}, top_(top),
        from_(triangle_.entry(sweep.batch, matrix, top + (by_rows_ ? 0 : ptx::lane()),
                              by_rows_ ? ptx::lane() : 0)) {
    request(), request();
  }

  __device__ __forceinline__ const Square& square() { return consumer_.acquire(); }
  __device__ __forceinline__ void advance() { consumer_.release(), request(); }

 private:
  __device__ __forceinline__ void request() {
    const int left = producer_.turn * kSide;
    if (left > top_) return;
    const int rows = min(kSide, triangle_.rows.size - top_), columns = left < top_ ? kSide : rows;
    if (by_rows_)
      copy<1, kSide + 1>(rows, columns, triangle_.rows.stride);
    else
      copy<kSide + 1, 1>(columns, rows, triangle_.columns.stride);
    from_ += kSide * triangle_.columns.stride;
    producer_.count_own_copies(), producer_.release();
  }

  template <int LaneStep, int LineStep>
  __device__ __forceinline__ void copy(int lines, int length, int64_t stride) {
    float* to = &producer_.acquire()[0][0] + ptx::lane() * LaneStep;
    const float* from = from_;
#pragma unroll 1
    for (int line = 0; line < lines; line += 8, to += 8 * LineStep)
      for (int i = 0; i < 8; ++i, from += stride)
        ptx::cp_async_or_zero(ptx::lane() < length && line + i < lines, to + i * LineStep, from);
  }

  const Matrices& triangle_;
  Squares::Producer producer_;
  Squares::Consumer consumer_;
  const bool by_rows_ = triangle_.is_by_rows();
  const int top_;
  const float* from_;
};

// The solutions that other thread blocks post, 32 entries of up to four at a time.
class Poller {
 public:
  __device__ __forceinline__ Poller(const uint32_t* first, int pitch, int count)
      : is_active_(ptx::lane() / 8 < count),
        from_(reinterpret_cast<const uint4*>(first + ptx::lane() / 8 * pitch) + ptx::lane() % 8) {}

  // The words after these are asked for now, so a warp that is behind does not wait for them.
  __device__ __forceinline__ void copy_next(float* to) {
    while (ptx::vote_any(is_active_ && !min(min(words_.x, words_.y), min(words_.z, words_.w))))
      ask();
    if (is_active_)
      reinterpret_cast<uint4*>(to)[ptx::lane()] = {~words_.x, ~words_.y, ~words_.z, ~words_.w};
    from_ += kSide / 4, ask();
  }

  // One NaN would be posted as 0, so it becomes another.
  static __device__ void post(uint32_t* to, float x) {
    ptx::st_relaxed(to, max(~__float_as_uint(x), 1u));
  }

 private:
  __device__ void ask() {
    if (is_active_) words_ = ptx::ld_relaxed(from_);
  }

  const bool is_active_;
  const uint4* from_;
  uint4 words_ = {};
};

// x -= row * solved, for each right-hand side. Four short sums are faster than one, and round less.
template <int Count>
__device__ __forceinline__ void subtract(float (&x)[Count], const float (&row)[kSide],
                                         const float (&solved)[Count][kSide]) {
  for (int i = 0; i < Count; ++i) {
    float sums[4] = {};
    for (int j = 0; j < kSide; ++j) sums[j % 4] = fmaf(row[j], solved[i][j], sums[j % 4]);
    x[i] -= (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

// Solves the first `rows` rows of a square on the diagonal. A shuffle takes far longer than a
// product, so `Width` rows can share one round of them. Every lane then solves those rows itself.
template <int Width, int Count>
__device__ __forceinline__ void substitute(float (&x)[Count], const Square& square,
                                           float reciprocal, int rows) {
  const int lane = ptx::lane();
#pragma unroll
  for (int first = 0; first < kSide; first += Width) {
    if (Width == 1 && first % 8 == 0 && first + 1 >= rows) break;
    for (float& entry : x) {
      float solved[Width];
      for (int j = 0; j < Width; ++j)
        solved[j] = ptx::shfl(j == 0 ? entry * reciprocal : entry, first + j);
      for (int j = 0; j < Width; ++j) {
        for (int k = 0; k < j; ++k)
          solved[j] = fmaf(-square[first + j][first + k], solved[k], solved[j]);
        if (j > 0) solved[j] *= ptx::shfl(reciprocal, first + j);
        const float updated = fmaf(-square[lane][first + j], solved[j], entry);
        entry = lane > first + j ? updated : entry;
      }
    }
  }
  for (float& entry : x) entry *= reciprocal;
}

template <int Count, int Warps>
constexpr int kBlocksAtOnce = std::min((Count == 1 ? 24 : 16) / Warps, card::kBlocksAtOnce);

// A thread block takes `Count` right-hand sides.
template <int Count, int Warps>
__global__ void __launch_bounds__(32 * Warps, kBlocksAtOnce<Count, Warps>)
    kernel(const __grid_constant__ Job job) {
  auto& shared = ptx::shared_memory<Shared<Count, Warps>>();
  const Sweep<Matrices>& sweep = job.sweep;
  const int warp = hint::uniform_warp();
  const bool is_split = Warps == kMostWarps && sweep.n > Warps * kSide;
  if (ptx::lane() == 0) shared.squares[warp].init();
  if (threadIdx.x == 0) shared.ready.init();
  await_earlier_kernels();
  if (threadIdx.x == 0)
    shared.ticket = is_split ? ptx::atom_add(&job.tickets->value, 1) : blockIdx.x;
  ptx::sync_block();

  const unsigned shares = ceil_div(sweep.count, Count), chains = sweep.batch.count * shares;
  const unsigned step = is_split ? shared.ticket / chains : 0,
                 chain = shared.ticket - step * chains;
  const int matrix = chain / shares, first_side = chain % shares * Count;
  const int count = min(Count, sweep.count - first_side), earlier = step * Warps;
  const int top = (earlier + warp) * kSide, own = top + ptx::lane();
  if (top >= sweep.n) return;

  Rows rows(sweep, matrix, top, shared.squares[warp]);
  float x[Count];
  const float* sides = sweep.sides.entry(sweep.batch, matrix, first_side, own);
  for (int i = 0; i < Count; ++i) {
    const bool is_stored = !sweep.identity && i < count && own < sweep.n;
    x[i] = is_stored ? sides[i * sweep.sides.rows.stride] : own == first_side + i;
  }
  const bool divides = !sweep.unit && own < sweep.n;
  const float reciprocal = 1 / (divides ? *sweep.triangle.entry(sweep.batch, matrix, own, own) : 1);

  const int pitch = ceil_div(sweep.n, kSide) * kSide;
  uint32_t* posted = job.posted + (int64_t(matrix) * sweep.count + first_side) * pitch;
  Poller poller(posted, pitch, count);
#pragma unroll 1
  for (int k = -earlier; Warps > 1 && k < warp; ++k) {
    float row[kSide];
    const float* entries = rows.square()[ptx::lane()];
    for (int j = 0; j < kSide; ++j) row[j] = entries[j];
    rows.advance();
    if (k < 0)
      poller.copy_next(shared.solved[warp][0]), ptx::sync_warp();
    else
      shared.ready.await(k, 0);
    subtract(x, row, shared.solved[k < 0 ? warp : k]);
    ptx::sync_warp();
  }

  substitute<Count == 1 && Warps >= 4 ? 2 : 1>(x, rows.square(), reciprocal, sweep.n - top);
  for (int i = 0; i < Count; ++i) shared.solved[warp][i][ptx::lane()] = x[i];
  shared.ready.announce(warp);
  float* solutions = sweep.solutions.entry(sweep.batch, matrix, first_side, own);
  for (int i = 0; i < Count; ++i) {
    if (is_split && i < count) Poller::post(posted + i * pitch + own, x[i]);
    if (i < count && own < sweep.n) solutions[i * sweep.solutions.rows.stride] = x[i];
  }
}

template <int Count = 1, int Warps = 1>
void launch(const DependentLauncher& device, const Job& job) {
  const Sweep<Matrices>& sweep = job.sweep;
  if constexpr (Count == 1)
    if (sweep.count > 1) return launch<4>(device, job);
  if constexpr (Warps < kMostWarps)
    if (sweep.n > Warps * kSide) return launch<Count, 2 * Warps>(device, job);
  const int chains = sweep.batch.count * ceil_div(sweep.count, Count);
  device.launch<kernel<Count, Warps>, Shared<Count, Warps>>(
      chains * ceil_div(sweep.n, Warps * kSide), 32 * std::min(Warps, ceil_div(sweep.n, kSide)),
      job);
}

}  // namespace trsv
