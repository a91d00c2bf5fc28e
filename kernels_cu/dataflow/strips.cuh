// A worker warp's share of a task: the same strip of each of the task's tiles, in registers.
#pragma once
#include "job.cuh"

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
  template <bool Aligned>
  __device__ __forceinline__ void load(const Matrix<Aligned>& matrix, int top, int left) {
    for_each_block([&](int h, int k) {
      at[k][h] = matrix.band(top + h * kTile, left).load(place(k) * kBlock);
    });
  }

  template <bool Aligned>
  __device__ __forceinline__ void store(const Matrix<Aligned>& matrix, int top, int left) const {
    for_each_block([&](int h, int k) {
      matrix.band(top + h * kTile, left).store(place(k) * kBlock, rows[h].undo(at[k][h]));
    });
  }

  __device__ __forceinline__ void scale(const float (*row_scales)[kTile],
                                        const float* column_scales) {
#pragma unroll
    for (int h = 0; h < Height; ++h) rows[h] = RowScales(row_scales[h] + strip * kBlock);
    for_each_block([&](int h, int k) {
      at[k][h] = rows[h].apply(at[k][h], column_scales + place(k) * kBlock);
    });
  }

  // Subtracts own[h] * transpose(other) from tile h, in the first `Places` places.
  template <int Places = kStrips>
  __device__ __forceinline__ void subtract(const Slice* own, const Slice& other) {
    Split left[Height][kDepth];
#pragma unroll
    for (int i = 0; i < Height * kDepth; ++i)
      left[i / kDepth][i % kDepth] = own[i / kDepth].at[i % kDepth][strip].left();
#pragma unroll
    for (int k = 0; k < Places; ++k) {
      if (!holds(k)) continue;
      Split right[kDepth];
#pragma unroll
      for (int d = 0; d < kDepth; ++d) right[d] = other.at[d][place(k)].right();
#pragma unroll
      for (int h = 0; h < Height; ++h) at[k][h] -= product(left[h], right);
    }
  }

  // Solves against a diagonal tile, a block at a time. `emit(h, k, halves)` gets each result.
  template <class Emit>
  __device__ __forceinline__ void solve_against(const Triangle<kStrips>& triangle, Emit emit) {
#pragma unroll
    for (int k = 0; k < kStrips; ++k) {
      solve(at[k], triangle.pivots[k]);
      Split solved[Height];
#pragma unroll
      for (int h = 0; h < Height; ++h) solved[h] = split(at[k][h]);
#pragma unroll
      for (int later = k + 1; later < kStrips; ++later) {
        const Split right = triangle.row(later)[k].right();
#pragma unroll
        for (int h = 0; h < Height; ++h) at[later][h] -= product(solved[h], right);
      }
#pragma unroll
      for (int h = 0; h < Height; ++h) emit(h, k, solved[h]);
    }
  }
};

}  // namespace dataflow
