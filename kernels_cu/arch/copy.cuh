// Copies from global to shared memory that pass through no register.
#pragma once
#include "barrier.cuh"

namespace ptx {

__device__ __forceinline__ uint64_t evict_first() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}

// Starts one lane's copy of data that is used once. If it is not wanted, zeros land instead.
__device__ __forceinline__ void cp_async_or_zero(bool wanted, float4* to, const float4* from) {
  asm volatile("{ .reg .pred p; setp.eq.b32 p, %2, 0;"
               " cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, p, %3; }"
               :
               : "r"(shared_address(to)), "l"(from), "r"(int(wanted)), "l"(evict_first())
               : "memory");
}

__device__ __forceinline__ void cp_async_or_zero(bool wanted, float* to, const float* from) {
  asm volatile("{ .reg .pred p; setp.eq.b32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], 4, p; }"
               :
               : "r"(shared_address(to)), "l"(from), "r"(int(wanted))
               : "memory");
}

// Holds up the barrier's phase until this lane's copies so far have landed.
__device__ __forceinline__ void cp_async_arrive(Mbarrier& done) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(&done)) : "memory");
}

}  // namespace ptx
