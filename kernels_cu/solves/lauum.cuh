// The upper triangle of a product of two upper triangles, left * transpose(right), mirrored into a
// symmetric matrix. With both sides the same it is LAPACK's lauum, the second half of an inverse.
// It is also the first step of the factorization's gradient.
#pragma once
#include "gemm/kernel.cuh"

namespace lauum {

using gemm::kDepth, gemm::kSlice, gemm::kStrips, gemm::kTile;
using gemm::Task;

constexpr int kWarps = 8;

struct Job {
  Batch batch;
  int n;
  float scale;
  BlockAccess left, right, result;

  __host__ __device__ int squares(int side) const {
    return batch.count * triangular(ceil_div(n, side));
  }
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

// The upper triangle's part of a block that is `offset` columns right of the diagonal.
__device__ __forceinline__ Fragment upper_part(const Fragment& block, int offset) {
  return Fragment::of([&](int r, int c) {
    return Fragment::row(r) <= offset + Fragment::column() + c ? block.at[r][c] : 0;
  });
}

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
    own = upper_part(rows.arranged(own), k - top);
    packed.store(upper_part(columns.arranged(other), k - left));
    ptx::sync_warp();
    LeftBlocks<1>(&own).subtract(sum, &packed);
    ptx::sync_warp();
  }
  store_mirrored(job, Matrix(job.result, job.batch, matrix), top, left, sum);
}

// For the others, the tasks of gemm::kernel are tiles.
struct ByTiles {
  Job job;

  __host__ __device__ int tasks() const { return job.squares(kTile); }
  __device__ const Batch& batch() const { return job.batch; }
  __device__ const BlockAccess& right_side() const { return job.right; }
  __device__ int first_square(const Task&, int) const { return 0; }
  __device__ gemm::Signal signal(const Task&, int) const { return {}; }

  // Every other round is dealt backwards, which evens out the thread blocks' work.
  __device__ __forceinline__ Task task(int round) const {
    const int index = round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    if (index >= tasks()) return {};
    const auto [matrix, top, left] = Square(index, job.n, kTile);
    return {matrix, top, left, min(kTile, job.n - top), min(kTile, job.n - left), left, job.n};
  }

  __device__ bool is_full(int top, int left) const { return left > top; }

  template <class Reader>
  __device__ __forceinline__ void split_edge(gemm::Slot& slot, int square, const Reader& reader,
                                             int top, int left) const {
    gemm::split(slot, square, reader, [&](const Fragment& block, int down, int right) {
      return upper_part(block, left + right - top - down);
    });
  }

  __device__ __forceinline__ void copy_left(const Task& task, gemm::LeftCopier& copier) const {
    copier.copy(job.batch, {job.left, task.matrix, task.top, task.height, task.first, task.end},
                [&](int) { return copier.acquire(), 0; });
  }

  __device__ __forceinline__ void consume(const Task& task, gemm::Consumer& consumer) const {
    const int top = task.top + consumer.strip * kBlock;
    Fragment sums[kStrips] = {};
    consumer.subtract_slices(sums, task, job.left, task.end, [&](int left, auto& blocks) {
      if (left <= top)
        for (int k = 0; k < kDepth; ++k) blocks[k] = upper_part(blocks[k], left + k * kBlock - top);
    });
    const Matrix result(job.result, job.batch, task.matrix);
#pragma unroll
    for (int k = 0; k < kStrips; ++k)
      if (const int column = task.left + k * kBlock; top <= column && column < job.n)
        store_mirrored(job, result, top, column, sums[k]);
  }
};

inline void launch(const DependentLauncher& device, const Job& job) {
  constexpr int kLargestByWarps = 160;
  if (job.n > kLargestByWarps) return gemm::launch(device, ByTiles{job});
  device.launch<warp_kernel, RightBlock[kWarps]>(ceil_div(job.squares(kBlock), kWarps), 32 * kWarps,
                                                 job);
}

}  // namespace lauum
