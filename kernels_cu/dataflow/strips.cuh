// A worker warp's share of a task: the same strip of each of the task's tiles, in registers.
#pragma once
#include "shared.cuh"

namespace dataflow {

// at[k][h] is block k of the strip in tile h, of `Height` tiles above one another.
//
// A diagonal tile's strip ends at its diagonal block. That block always takes the last place,
// since registers cannot be indexed by the strip's number.
template <int Height, bool Diagonal = false>
struct Strips {
  static constexpr int kLast = kStrips - 1;

  int strip;
  Block at[kStrips][Height];
  Block unsolved[kStrips][Height];  // The sums that `at` was solved from.
  RowScales rows[Height];

  __device__ int place(int k) const { return Diagonal && k == kLast ? strip : k; }

  // One of the first three blocks, for a k that the compiler may not know.
  __device__ __forceinline__ Block pick(int k) const {
    return Block::of([&](int r, int c) {
      return k == 0 ? at[0][0].at[r][c] : k == 1 ? at[1][0].at[r][c] : at[2][0].at[r][c];
    });
  }

  __device__ __forceinline__ void load(Sheet* sheets, const float (*row_scales)[kTile],
                                       const float* column_scales) {
    for (int h = 0; h < Height; ++h) {
      rows[h] = RowScales(row_scales[h] + strip * kBlock);
      const auto from = sheets[h].strip(strip);
      for (int k = 0; k < kStrips; ++k)
        at[k][h] = rows[h].apply(from.load(place(k)), column_scales + place(k) * kBlock);
    }
  }

  // Fills the shipment's sheets from `first` on, with `solved(k, h)` left of the diagonal. The
  // empty places give the zeros.
  template <class Solved>
  __device__ __forceinline__ void store(Shipment& to, int first, Solved solved) const {
    for (int h = 0; h < Height; ++h) {
      const auto own = to.sheets[first + h].strip(strip);
      for (int k = 0; k < kStrips; ++k) {
        if (Diagonal && k == kLast)
          own.store(strip, at[k][h]);
        else if (Diagonal && k >= strip)
          own.store(k + 1, {});
        else
          own.store(k, solved(k, h));
      }
      for (int r = 0; r < 2; ++r)
        if (own.column == 0) to.unscale[first + h][own.row + 2 * r] = rows[h].inverse(r);
    }
  }

  // Subtracts own[h] * transpose(other) from tile h, in the first `Places` places. Skipping the
  // empty places would cost more, in moves of registers, than their products do.
  template <int Places = kStrips, class Operand>
  __device__ __forceinline__ void subtract(const Slice<Operand>* own, const Slice<Operand>& other) {
    // Split products are summed in pairs, which halves the FP32 additions.
    constexpr int kDepth = Operand::kParts;
#pragma unroll
    for (int first = 0; first < Slice<Operand>::kWidth; first += kDepth) {
      Operand left[Height][kDepth];
      for (int i = 0; i < Height * kDepth; ++i)
        left[i / kDepth][i % kDepth] = own[i / kDepth].at[first + i % kDepth][strip].left();
#pragma unroll
      for (int k = 0; k < Places; ++k) {
        Operand right[kDepth];
        for (int d = 0; d < kDepth; ++d) right[d] = other.at[first + d][place(k)].right();
        for (int h = 0; h < Height; ++h) subtract_product(at[k][h], left[h], right);
      }
    }
  }

  // Solves block k against a diagonal tile, and updates the later ones. `emit(h, k, operand)`
  // gets each result, and `wait()` returns once that column of the diagonal tile has come.
  template <class Operand, class Emit, class Wait>
  __device__ __forceinline__ void solve_column(const Corner<Operand>& triangle, int k, Emit emit,
                                               Wait wait) {
    for (int h = 0; h < Height; ++h) unsolved[k][h] = at[k][h];
    solve<Operand>(at[k], triangle.pivot(k), wait);
    Operand solved[Height];
    for (int h = 0; h < Height; ++h) solved[h] = operand_of<Operand>(at[k][h]);
#pragma unroll
    for (int later = k + 1; later < kStrips; ++later) {
      const Operand right = triangle.row(later)[k].right();
      for (int h = 0; h < Height; ++h) subtract_product(at[later][h], solved[h], right);
    }
    for (int h = 0; h < Height; ++h) emit(h, k, solved[h]);
  }
};

}  // namespace dataflow
