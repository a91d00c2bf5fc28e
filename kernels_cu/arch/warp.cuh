// A thread's place in its block and in time, and exchanges between the lanes of a warp.
#pragma once

namespace ptx {

constexpr unsigned kAllLanes = 0xffffffffu;

__device__ __forceinline__ int lane() { return threadIdx.x % 32; }

template <class T>
__device__ __forceinline__ T shfl(T value, int from_lane) {
  return __shfl_sync(kAllLanes, value, from_lane);
}

__device__ __forceinline__ bool vote_any(bool value) { return __any_sync(kAllLanes, value); }

__device__ __forceinline__ void sync_warp() { __syncwarp(); }

// Nanoseconds, on a clock that all multiprocessors share.
__device__ __forceinline__ uint64_t globaltimer() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  return now;
}

}  // namespace ptx
