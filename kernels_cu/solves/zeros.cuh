// Zeroes the counters. Unlike a memset, it lets the next kernel be set up meanwhile.
#pragma once
#include "../arch/dependent_launch.cuh"

namespace zeros {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads) kernel(float4* quads, int64_t count) {
  admit_later_kernels(), await_earlier_kernels();
  if (const int64_t i = int64_t(blockIdx.x) * kThreads + threadIdx.x; i < count) quads[i] = {};
}

inline void launch(const DependentLauncher& device, void* memory, int64_t bytes) {
  const int64_t count = bytes / sizeof(float4);
  device.launch<kernel, char>((count + kThreads - 1) / kThreads, kThreads, (float4*)memory, count);
}

}  // namespace zeros
