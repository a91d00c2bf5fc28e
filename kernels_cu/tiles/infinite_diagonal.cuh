// +Inf on the diagonal, under traits::kLikeLapack.
//
// Such a pivot is always eliminated, since Newton's iteration finds it hopeless. Its reciprocal
// root is 0, which zeroes the column below it and leaves the rest as if it were absent. Two things
// remain: Inf says nothing of how to scale its row, and the factor's entry comes out as Inf * 0.
#pragma once
#include "../potrf/tile/consumer.cuh"
#include "../potrf/tile/input_warp.cuh"

#include <cmath>

namespace dataflow {

// Any scale serves its column, as long as finite entries stay finite in FP16.
constexpr float kInfiniteColumn = 0x1p-100f;

__device__ __forceinline__ float column_scale(float scale) {
  return scale == scale_for(INFINITY) ? kInfiniteColumn : scale;
}

// Run by a whole warp. It brings the row's largest entry, once the columns are scaled, near kUnit.
// The factor's row is then near 1: it keeps FP32's accuracy, and has room to be far larger.
__device__ __forceinline__ float scale_of_infinite_row(const Job& job, int matrix, int row) {
  if (job.notes) return job.note(matrix, row).infinite_scale;
  const float* entries = job.input + job.start_of(matrix) + int64_t(row) * job.n;
  float largest = kInfiniteColumn;
#pragma unroll 2
  for (int column = ptx::lane(); column < row; column += 32) {
    const float scale = column_scale(scale_for(job.diagonal(matrix, column)));
    largest = fmaxf(largest, fabsf(entries[column]) * scale);
  }
  for (int bit = 1; bit < 32; bit *= 2)
    largest = fmaxf(largest, ptx::shfl(largest, ptx::lane() ^ bit));
  const uint32_t exponent = __float_as_uint(fminf(largest, 0x1p100f)) & 0x7f800000;
  return kUnit * inverse_scale(__uint_as_float(exponent));
}

__device__ __forceinline__ void InputWarp::scale_infinite_rows(const Task& task,
                                                               TaskScales& scales) const {
#pragma unroll 1
  for (int i = ptx::lane(); i < kTile; i += 32)
    for (int side = kDiagonalRow; side <= kOwnColumns; ++side)
      scales[side][i] = column_scale(scales[side][i]);
  ptx::sync_warp();
#pragma unroll 1
  for (int i = 0; i < kTile; ++i) {
    if (scales[kOwnColumns][i] != kInfiniteColumn) continue;
    const float scale = scale_of_infinite_row(job_, task.matrix, job_.entry_of(task.row) + i);
    if (ptx::lane() == i % 32) scales[kOwnRow][i] = scale;
  }
}

// While the factor is an operand, 0 stands for Inf on its diagonal. No other pivot gives a 0 there.
template <class Operand>
__device__ __forceinline__ Fragment Consumer<Operand>::zero_for_infinity(const Fragment& factor,
                                                                         const Fragment& inverse) {
  return Fragment::of([&](int r, int c) {
    const bool is_infinite = c / 2 == r && Fragment::on_diagonal(r, c) && inverse.at[r][c] == 0;
    return is_infinite ? 0 : factor.at[r][c];
  });
}

template <class Operand>
__device__ __forceinline__ Fragment Consumer<Operand>::infinity_for_zero(const Fragment& factor) {
  return Fragment::of([&](int r, int c) {
    const bool is_infinite = c / 2 == r && Fragment::on_diagonal(r, c) && factor.at[r][c] == 0;
    return is_infinite ? INFINITY : factor.at[r][c];
  });
}

}  // namespace dataflow
