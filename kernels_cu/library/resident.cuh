// The resident kernels as the library runs them: on the accurate rung alone, in either memory
// order, and writing `info`.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../potrf/resident/choose.cuh"
#include "any_strip.cuh"

#include <cmath>
#include <type_traits>

namespace resident {

// Factors a matrix again, column by column in plain FP32, and returns `info`. Thread i has row i.
template <class Sync>
__device__ __forceinline__ int potrf_unblocked(const float* input, float* factor, int n,
                                               Layout layout, int thread, Sync sync) {
  const auto at = [n](auto* matrix, bool by_columns, int row, int column) -> auto& {
    return matrix[by_columns ? column * n + row : row * n + column];
  };
  const auto a = [&](int i, int j) { return at(input, layout.input_by_columns, i, j); };
  const auto l = [&](int i, int j) -> float& { return at(factor, layout.output_by_columns, i, j); };
#pragma unroll 1
  for (int j = 0; j < n; ++j) {
    sync();
    const int i = min(max(thread, j), n - 1);
    float pivot = a(j, j), entry = a(i, j);
#pragma unroll 4
    for (int k = 0; k < j; ++k)
      pivot = fmaf(-l(j, k), l(j, k), pivot), entry = fmaf(-l(i, k), l(j, k), entry);
    if (!is_sound(pivot)) return j + 1;
    if (i == thread) l(i, j) = i == j ? sqrtf(pivot) : entry / sqrtf(pivot);
  }
  return 0;
}

// Run by all of a matrix's threads, once its factor is written. Failures are rare, so they are read
// back from that. +Inf on the diagonal shows as one, because FP16 operands have no scale for it.
template <class Sync>
__device__ __forceinline__ void write_info(const SmallBatch& batch, int64_t matrix, bool failed,
                                           int thread, Sync sync) {
  int order = failed;
  if (hint::rarely(failed)) {
    const int n = batch.n;
    const float* input = batch.input + matrix * n * n;
    float* factor = batch.output + matrix * n * n;
    const auto passed = [](float entry) { return entry > 0 && entry <= FLT_MAX; };
#pragma unroll 1
    while (order < n && passed(factor[(order - 1) * (n + 1)])) ++order;
    if (input[(order - 1) * (n + 1)] == INFINITY)
      order = potrf_unblocked(input, factor, n, batch.layout, thread, sync);
  }
  if (thread == 0) batch.info[matrix] = order;
}

// kFull is kept for row-major batches, whose kernels are then the same as the leaderboard's.
template <int Strips, Fit F, class... Arguments>
__device__ __forceinline__ bool attempt(const SmallBatch& batch, Arguments... layout) {
  using Strip = std::conditional_t<F == kFull, GlobalStrip<F>, AnyStrip<F>>;
  if constexpr (F != kFull && sizeof...(layout) == 0)
    return attempt<Strips, F>(batch, batch.layout);
  else if constexpr (Strips * kBlock == by_warp::kLargest)
    return by_warp::attempt<F, kAccurate, Strip>(batch.input, batch.output, batch.n, layout...);
  else
    return by_block::attempt<Strips, F, kAccurate, Strip>(batch.input, batch.output, batch.n,
                                                          layout...);
}

template <Fit F>
__global__ void __launch_bounds__(32 * by_warp::kWarps, 32 / by_warp::kWarps)
    warp_kernel(const SmallBatch batch) {
  await_earlier_kernels();
  if (by_warp::matrix_index() >= batch.count) return;
  const bool failed = ptx::vote_any(!attempt<by_warp::kLargest / kBlock, F>(batch));
  ptx::sync_warp();
  write_info(batch, by_warp::matrix_index(), failed, ptx::lane(), [] { ptx::sync_warp(); });
}

template <int Strips, Fit F>
__global__ void __launch_bounds__(32 * Strips, by_block::kBlocksAtOnce<Strips>)
    block_kernel(const SmallBatch batch) {
  await_earlier_kernels();
  const bool failed = ptx::sync_block_any(!attempt<Strips, F>(batch));
  write_info(batch, blockIdx.x, failed, threadIdx.x, [] { ptx::sync_block(); });
}

template <int Strips, Fit F>
void launch_one(Choice<Strips, F>, const DependentLauncher& device, const SmallBatch& batch) {
  if constexpr (Strips * kBlock == by_warp::kLargest)
    device.launch<warp_kernel<F>, by_warp::Shared>(ceil_div(batch.count, by_warp::kWarps),
                                                   32 * by_warp::kWarps, batch);
  else
    device.launch<block_kernel<Strips, F>, by_block::Shared<Strips>>(
        batch.count, 32 * ceil_div(batch.n, kBlock), batch);
}

// The largest capacity that the card has room for.
constexpr int kMostStrips = by_block::kRoomFor<20> ? 20 : by_block::kRoomFor<16> ? 16 : 12;

inline void launch(const DependentLauncher& device, const SmallBatch& batch) {
  const bool by_rows = !batch.layout.input_by_columns && !batch.layout.output_by_columns;
  choose<2, 4, 8, 12, std::min(16, kMostStrips), kMostStrips>(
      batch.n, rows_are_aligned(batch.input, batch.output, batch.n), by_rows,
      [&](auto choice) { launch_one(choice, device, batch); });
}

}  // namespace resident
