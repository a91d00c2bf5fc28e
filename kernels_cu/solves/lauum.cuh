// The upper triangle of a product of two upper triangles, left * transpose(right), mirrored into a
// symmetric matrix. With both sides the same it is LAPACK's lauum, the second half of an inverse.
// It is also the first step of the factorization's gradient.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "gemm.cuh"

namespace lauum {

using gemm::kTile;
using gemm::kWarps;

struct Job {
  Batch batch;
  int n;
  float scale;
  BlockAccess left, right, result;
};

// One square of the upper triangles. They go column by column, so the longest sums start first.
struct Square {
  int matrix, top, left;

  __device__ __forceinline__ Square(unsigned index, int n, int side) {
    const unsigned squares = triangular(ceil_div(n, side));
    const int own = index % squares;
    int column = (sqrtf(8.0f * own + 1) - 1) / 2;
    column += (own >= triangular(column + 1)) - (own < triangular(column));
    matrix = index / squares, top = (own - triangular(column)) * side, left = column * side;
  }
};

// `sum` is the block's negative.
__device__ __forceinline__ void store_mirrored(const Job& job, const Matrix& result, int top,
                                               int left, const Fragment& sum) {
  const Fragment block = sum * -job.scale, mirror = transposed(block);
  if (top < left) result.at(top, left).store(block);
  result.at(left, top).store(Fragment::of([&](int r, int c) {
    return top == left && Fragment::above_diagonal(r, c) ? block.at[r][c] : mirror.at[r][c];
  }));
}

// For small matrices, a warp takes a block.
__global__ void __launch_bounds__(32 * kWarps) warp_kernel(const __grid_constant__ Job job) {
  const int warp = hint::uniform_warp();
  const auto [matrix, top, left] = Square(blockIdx.x * kWarps + warp, job.n, kBlock);
  await_earlier_kernels();
  if (matrix >= job.batch.count) return;
  RightBlock& packed = ptx::shared_memory<RightBlock[kWarps]>()[warp];
  StripCursor rows = Matrix(job.left, job.batch, matrix).at(top, left);
  StripCursor columns = Matrix(job.right, job.batch, matrix).at(left, left);
  Fragment sum = {};
#pragma unroll 1
  for (int k = left; k < job.n; k += kBlock) {
    Fragment own, other;
    with_alignment(job.left.aligned && job.right.aligned,
                   [&](auto aligned) { own = rows.load(aligned), other = columns.load(aligned); });
    own = gemm::upper_part(rows.arranged(own), k - top);
    packed.store(gemm::upper_part(columns.arranged(other), k - left));
    ptx::sync_warp();
    LeftBlocks<1>(&own).subtract(sum, &packed);
    ptx::sync_warp();
  }
  store_mirrored(job, Matrix(job.result, job.batch, matrix), top, left, sum);
}

__global__ void __launch_bounds__(32 * kWarps, 1) tile_kernel(const __grid_constant__ Job job) {
  const auto [matrix, top, left] = Square(blockIdx.x, job.n, kTile);
  const int down = hint::uniform_warp() * kBlock;
  const Matrix rows(job.left, job.batch, matrix), columns(job.right, job.batch, matrix);
  Fragment sums[kWarps] = {};
  await_earlier_kernels();
  gemm::subtract<true>(sums, kWarps, ptx::shared_memory<gemm::Stages>(), {rows, top + down},
                       {columns, left + down}, left, job.n, [](int) {});
  const Matrix result(job.result, job.batch, matrix);
#pragma unroll
  for (int k = 0; k < kWarps; ++k)
    if (const int column = left + k * kBlock; top + down <= column && column < job.n)
      store_mirrored(job, result, top + down, column, sums[k]);
}

inline void launch(const DependentLauncher& device, const Job& job) {
  constexpr int kLargestByWarps = 160;
  const auto squares = [&](int side) {
    return job.batch.count * triangular(ceil_div(job.n, side));
  };
  if (job.n <= kLargestByWarps)
    device.launch<warp_kernel, RightBlock[kWarps]>(ceil_div(squares(kBlock), kWarps), 32 * kWarps,
                                                   job);
  else
    device.launch<tile_kernel, gemm::Stages>(squares(kTile), 32 * kWarps, job);
}

}  // namespace lauum
