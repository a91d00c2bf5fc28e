// A consumer warp's share of a task: the same strip of each of the task's tiles, in registers.
#pragma once
#include "shared.cuh"

namespace dataflow {

// at[k][h] is block k of the strip in tile h, of `Height` tiles above one another.
//
// A diagonal tile's strip ends at its pivot, which always takes the last slot, since registers
// cannot be indexed by the strip's number. Strip 1 is thus: block 0, unused, unused, pivot.
template <int Height, bool Diagonal = false>
struct Accumulators {
  static constexpr int kLast = kStrips - 1;

  int strip;
  Fragment at[kStrips][Height];
  Fragment unsolved[kStrips][Height];  // What trsm_column found in `at`.
  RowScales rows[Height];

  // Which block of the strip is in slot k.
  __device__ int block_in(int k) const { return Diagonal && k == kLast ? strip : k; }

  // One of the first three blocks, for a k that the compiler may not know.
  __device__ __forceinline__ Fragment pick(int k) const {
    static_assert(kLast == 3);
    return Fragment::of([&](int r, int c) {
      return k == 0 ? at[0][0].at[r][c] : k == 1 ? at[1][0].at[r][c] : at[2][0].at[r][c];
    });
  }

  __device__ __forceinline__ void load(FloatTile* tiles, const float (*row_scales)[kTile],
                                       const float* column_scales) {
    for (int h = 0; h < Height; ++h) {
      rows[h] = RowScales(row_scales[h] + strip * kBlock);
      const auto from = tiles[h].strip(strip);
      for (int k = 0; k < kStrips; ++k)
        at[k][h] = rows[h].apply(from.load(block_in(k)), column_scales + block_in(k) * kBlock);
    }
  }

  // Fills the result's tiles from `first` on, with `solved(k, h)` left of the diagonal and zeros
  // to its right.
  template <class Solved>
  __device__ __forceinline__ void store(TaskResult& to, int first, Solved solved) const {
    for (int h = 0; h < Height; ++h) {
      const auto own = to.tiles[first + h].strip(strip);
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

  // Subtracts own[h] * transpose(other) from tile h, in the first `Slots` slots. Skipping the
  // unused ones would cost more, in moves of registers, than their products do.
  template <int Slots = kStrips, class Operand>
  __device__ __forceinline__ void gemm(const Slice<Operand>* own, const Slice<Operand>& other) {
    // Split products are summed in pairs, which halves the FP32 additions.
    constexpr int kDepth = Operand::kIsSplit ? 2 : 1;
#pragma unroll
    for (int first = 0; first < Slice<Operand>::kWidth; first += kDepth) {
      Operand left[Height][kDepth];
      for (int i = 0; i < Height * kDepth; ++i)
        left[i / kDepth][i % kDepth] = own[i / kDepth].at[first + i % kDepth][strip].left();
#pragma unroll
      for (int k = 0; k < Slots; ++k) {
        Operand right[kDepth];
        for (int d = 0; d < kDepth; ++d) right[d] = other.at[first + d][block_in(k)].right();
        for (int h = 0; h < Height; ++h) gemm_subtract(at[k][h], left[h], right);
      }
    }
  }

  // Solves block k against a diagonal tile, and updates the later ones. `emit(h, k, operand)`
  // gets each result, and `wait()` returns once that column of the diagonal tile has come.
  template <class Operand, class Emit, class Wait>
  __device__ __forceinline__ void trsm_column(const DiagonalTile<Operand>& diagonal, int k,
                                              Emit emit, Wait wait) {
    for (int h = 0; h < Height; ++h) unsolved[k][h] = at[k][h];
    trsm<Operand>(at[k], diagonal.pivot(k), wait);
    Operand solved[Height];
    for (int h = 0; h < Height; ++h) solved[h] = operand_of<Operand>(at[k][h]);
#pragma unroll
    for (int later = k + 1; later < kStrips; ++later) {
      const Operand right = diagonal.row(later)[k].right();
      for (int h = 0; h < Height; ++h) gemm_subtract(at[later][h], solved[h], right);
    }
    for (int h = 0; h < Height; ++h) emit(h, k, solved[h]);
  }
};

}  // namespace dataflow
