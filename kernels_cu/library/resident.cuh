// The resident kernels as the library runs them: on the accurate rung alone, in either memory
// order, and writing `info`.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../potrf/resident/choose.cuh"
#include "any_strip.cuh"
#include "failure.cuh"

#include <type_traits>

namespace resident {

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
  const int64_t matrix = by_warp::matrix_index();
  const int info = hint::rarely(failed) ? info_after_failure<2>(batch, matrix) : 0;
  if (ptx::lane() == 0) batch.info[matrix] = info;
}

template <int Strips, Fit F>
__global__ void __launch_bounds__(32 * Strips, by_block::kBlocksAtOnce<Strips>)
    block_kernel(const SmallBatch batch) {
  await_earlier_kernels();
  const bool failed = ptx::sync_block_any(!attempt<Strips, F>(batch));
  const int info = hint::rarely(failed) ? info_after_failure<Strips>(batch, blockIdx.x) : 0;
  if (threadIdx.x == 0) batch.info[blockIdx.x] = info;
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
