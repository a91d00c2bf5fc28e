// Copies from global to shared memory that pass through no register.
#pragma once
#include "barrier.cuh"

namespace ptx {

// Makes ordinary writes that this thread has seen visible to its later bulk copies.
__device__ __forceinline__ void fence_proxy_async_global() {
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

// Orders this thread's ordinary accesses to shared memory before later bulk copies.
__device__ __forceinline__ void fence_proxy_async_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Starts a bulk copy; `done` counts its bytes as they land.
__device__ __forceinline__ void cp_async_bulk(void* to, const void* from, int bytes,
                                              Mbarrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&done))
      : "memory");
}

// Starts one lane's copy of data that is used once. If it is not wanted, zeros land instead.
__device__ __forceinline__ void cp_async_or_zero(bool wanted, float4* to, const float4* from) {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;"
               :
               : "r"(shared_address(to)), "l"(from), "r"(wanted ? 16 : 0), "l"(policy)
               : "memory");
}

__device__ __forceinline__ void cp_async_or_zero(bool wanted, float* to, const float* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
               :
               : "r"(shared_address(to)), "l"(from), "r"(wanted ? 4 : 0)
               : "memory");
}

// Holds up the barrier's phase until this lane's copies so far have landed.
__device__ __forceinline__ void cp_async_arrive(Mbarrier& done) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(&done)) : "memory");
}

}  // namespace ptx
