// The resident family, for n up to 32: one warp factors one matrix.
//
// No warp waits for another, so twice as many matrices fit on the card as with a warp a strip.
// The second strip is solved in the first pivot's spare lanes, so there is no inverse to build.
#pragma once
#include "../../common/ladder.cuh"
#include "../../arch/launch.cuh"
#include "../../common/pivot.cuh"

namespace by_warp {

constexpr int kLargest = 2 * kBlock;
constexpr int kWarps = 4;

struct Scratch {
  PivotScratch scratch;
  float scales[kLargest];
};
using Shared = Scratch[kWarps];

__device__ __forceinline__ int64_t matrix_index() {
  return blockIdx.x * kWarps + hint::uniform_warp();
}

// As by_block::attempt, for the whole matrix.
template <Fit F, Rung OnRung, class Strip = GlobalStrip<F>, class... Options>
__device__ __forceinline__ bool attempt(const float* input, float* output, int n,
                                        Options... options) {
  if (F == kFull) n = kLargest;
  auto& [scratch, scales] = ptx::shared_memory<Shared>()[threadIdx.x / 32];
  const int64_t start = matrix_index() * n * n;
  const Strip upper{{input + start, output + start, n, 0}, options...};
  const Strip lower{{input + start, output + start, n, kBlock}, options...};
  Fragment first = upper.load(0), below = lower.load(0), last = lower.load(1);
  upper.begin();
  lower.begin();
  first = upper.regrouped(first);
  last = lower.regrouped(last);
  write_scales(first, scales);
  write_scales(last, scales + kBlock);
  ptx::sync_warp();

  const RowScales upper_rows(scales), lower_rows(scales + kBlock);
  scratch.store(kBlock, lower_rows.apply(lower.regrouped(below), scales));
  first = upper_rows.apply(first, scales);
  potrf_block<true>(for_rung(OnRung, padded<F>(first, n), n), scratch);
  first = scratch.factor();
  upper.store(0, upper_rows.undo(first));
  upper.finish();
  const bool sound = first.finite();
  if (n <= kBlock) return sound;

  below = scratch.load_transposed(kBlock);
  ptx::sync_warp();
  lower.store(0, lower_rows.undo(below));
  last = lower_rows.apply(last, scales + kBlock);
  last = for_rung(OnRung, padded<F>(last, n - kBlock), n);
  const Split solved = split(below);
  syrk(last, solved);
  potrf_block<true>(last, scratch);
  last = scratch.factor();
  lower.store(1, lower_rows.undo(last));
  return sound && last.finite();
}

// Out of line, so that this rare path takes no registers from the usual one.
__device__ __noinline__ void retry(const float* input, float* output, int n) {
  ptx::sync_warp();
  attempt<kUnaligned, kLifted>(input, output, n);
}

template <Fit F>
__global__ void __launch_bounds__(32 * kWarps, 32 / kWarps)
    kernel(const float* input, float* output, int batch, int n) {
  if (matrix_index() >= batch) return;
  const bool sound = attempt<F, kAccurate>(input, output, n);
  if (traits::kTopRung == kLifted && ptx::vote_any(!sound)) retry(input, output, n);
}

template <Fit F>
void launch(const Device& device, const float* input, float* output, int batch, int n) {
  device.launch<kernel<F>, Shared>(ceil_div(batch, kWarps), 32 * kWarps, input, output, batch, n);
}

}  // namespace by_warp
