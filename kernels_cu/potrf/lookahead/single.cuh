// The look-ahead kernel for n up to 128: one thread block factors one matrix.
#pragma once
#include "../../arch/launch.cuh"
#include "triangle.cuh"

namespace lookahead::single {

constexpr int kStrips = 8, kLargest = kStrips * kBlock;
using Shared = lookahead::Shared<kStrips, 0>;

// A multiprocessor deals its warps to four schedulers in turn. The pivot warp shares its own with
// the strip that ends first, and the others' products are even:
//
//   scheduler    0   1   2   3
//   strips       0   2   3   4
//                1   7   6   5
__device__ __forceinline__ int strip_of(int warp) { return 0x5671'4320 >> 4 * warp & 15; }

template <Fit F>
__global__ void __launch_bounds__(32 * kStrips, 2)
    kernel(const float* input, float* output, int n) {
  if (F == kFull) n = kLargest;
  const int64_t start = int64_t(blockIdx.x) * n * n;
  const int index = strip_of(hint::uniform_warp());
  const StripRows rows{input + start, output + start, n, index * kBlock};
#pragma unroll 1
  for (Rung rung = kAccurate;; rung = kLifted) {
    const bool sound = Strip<kStrips, 0>{rows, rung, /*is_lower=*/false, index}.factor_triangle();
    if (rung >= traits::kTopRung || !ptx::sync_block_any(!sound)) return;
  }
}

inline void launch(const Device& device, const float* input, float* output, int batch, int n) {
  if (n == kLargest)
    device.launch<kernel<kFull>, Shared>(batch, 32 * kStrips, input, output, n);
  else
    device.launch<kernel<kAligned>, Shared>(batch, 32 * kStrips, input, output, n);
}

}  // namespace lookahead::single
