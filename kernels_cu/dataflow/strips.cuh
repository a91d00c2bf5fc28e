// A worker warp's share of a task: the same strip of each of the task's tiles, in registers.
#pragma once
#include "tile.cuh"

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
  RowScales rows[Height];

  __device__ bool holds(int k) const { return !Diagonal || k < strip || k == kLast; }
  __device__ int place(int k) const { return Diagonal && k == kLast ? strip : k; }

  template <class Visit>
  __device__ __forceinline__ void for_each_block(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Height * kStrips; ++i)
      if (holds(i % kStrips)) visit(i / kStrips, i % kStrips);
  }

  // (top, left) is the first entry of the strip in tile 0.
  template <Fit F>
  __device__ __forceinline__ void load(const Matrix<F>& matrix, int top, int left) {
    for_each_block([&](int h, int k) {
      at[k][h] = matrix.band(top + h * kTile, left).load(place(k) * kBlock);
    });
    for_each_block([&](int h, int k) { at[k][h] = Band<F>::regrouped(at[k][h]); });
  }

  template <Fit F>
  __device__ __forceinline__ void append_to(Band<F>& band, int h = 0) const {
#pragma unroll
    for (int k = 0; k < kStrips; ++k)
      if (holds(k)) band.append(rows[h].undo(at[k][h]));
  }

  __device__ __forceinline__ void scale(const float (*row_scales)[kTile],
                                        const float* column_scales) {
#pragma unroll
    for (int h = 0; h < Height; ++h) rows[h] = RowScales(row_scales[h] + strip * kBlock);
    for_each_block([&](int h, int k) {
      at[k][h] = rows[h].apply(at[k][h], column_scales + place(k) * kBlock);
    });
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
#pragma unroll
      for (int i = 0; i < Height * kDepth; ++i)
        left[i / kDepth][i % kDepth] = own[i / kDepth].at[first + i % kDepth][strip].left();
#pragma unroll
      for (int k = 0; k < Places; ++k) {
        Operand right[kDepth];
#pragma unroll
        for (int d = 0; d < kDepth; ++d) right[d] = other.at[first + d][place(k)].right();
#pragma unroll
        for (int h = 0; h < Height; ++h) subtract_product(at[k][h], left[h], right);
      }
    }
  }

  // Solves against a diagonal tile, a block at a time. `emit(h, k, operand)` gets each result.
  template <class Operand, class Emit>
  __device__ __forceinline__ void solve_against(const Triangle<kStrips, Operand>& triangle,
                                                Emit emit) {
#pragma unroll
    for (int k = 0; k < kStrips; ++k) {
      solve(at[k], triangle.pivots[k]);
      Operand solved[Height];
#pragma unroll
      for (int h = 0; h < Height; ++h) solved[h] = settle<Operand>(at[k][h]);
#pragma unroll
      for (int later = k + 1; later < kStrips; ++later) {
        const Operand right = triangle.row(later)[k].right();
#pragma unroll
        for (int h = 0; h < Height; ++h) subtract_product(at[later][h], solved[h], right);
      }
#pragma unroll
      for (int h = 0; h < Height; ++h) emit(h, k, solved[h]);
    }
  }
};

}  // namespace dataflow
