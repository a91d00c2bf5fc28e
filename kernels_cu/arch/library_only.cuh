// Wrappers that only the library's kernels use. Kept apart, they stay out of submission.py.
#pragma once
#include "copy.cuh"
#include "warp.cuh"

namespace ptx {

// Bit i is lane i's value.
__device__ __forceinline__ unsigned vote_ballot(bool value) {
  return __ballot_sync(kAllLanes, value);
}

// As bar_sync, for a barrier that is chosen as the kernel runs.
__device__ __forceinline__ void bar_sync_numbered(int number, int warps) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(32 * warps) : "memory");
}

// Takes no room in L1, and brings the rest of its 128 bytes into L2.
__device__ __forceinline__ float4 ld_l2_128b(const float4* from) {
  float4 q;
  asm volatile("ld.global.L1::no_allocate.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(q.x), "=f"(q.y), "=f"(q.z), "=f"(q.w)
               : "l"(from)
               : "memory");
  return q;
}

// Starts one lane's copy of data that others will read too. It passes L1 by.
__device__ __forceinline__ void cp_async(float4* to, const float4* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

// The same, but zeros land if it is not wanted.
template <class Unit>
__device__ __forceinline__ void cp_async_shared_or_zero(bool wanted, Unit* to, const Unit* from) {
  if constexpr (sizeof(Unit) == sizeof(float))
    cp_async_or_zero(wanted, to, from);
  else
    asm volatile(
        "{ .reg .pred p; setp.eq.b32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }"
        :
        : "r"(shared_address(to)), "l"(from), "r"(int(wanted))
        : "memory");
}

__device__ __forceinline__ uint64_t ld_acquire(const uint64_t* flag) {
  uint64_t value;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(flag) : "memory");
  return value;
}

}  // namespace ptx
