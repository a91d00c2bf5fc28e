// Runs of zeros in global memory, at any alignment.
#pragma once
#include "../arch/ptx.cuh"

// How many entries lie between `entry` and the next multiple of `bytes`.
__device__ __forceinline__ int entries_to_boundary(const float* entry, unsigned bytes) {
  return -unsigned(uintptr_t(entry)) % bytes / sizeof(float);
}

// Run by a whole warp. Only the run's two ends can be less than a whole sector.
__device__ __forceinline__ void write_zeros(float* to, int count) {
  const int lane = ptx::lane();
  const int head = min(entries_to_boundary(to, 128), count), tail = (count - head) % 4;
  ptx::st_cs_if(lane < head, to + lane, 0.0f);
#pragma unroll 1
  for (int i = head + 4 * lane; i < count - tail; i += 128) ptx::st_cs_if(true, to + i, float4{});
  ptx::st_cs_if(lane < tail, to + count - tail + lane, 0.0f);
}
