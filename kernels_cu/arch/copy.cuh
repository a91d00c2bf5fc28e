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

__device__ __forceinline__ uint64_t evict_first() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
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

// Starts a bulk copy the other way, of data that is not read again.
__device__ __forceinline__ void cp_async_bulk_out(void* to, const void* from, int bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group.L2::cache_hint [%0], [%1], %2, %3;" ::"l"(to),
      "r"(shared_address(from)), "r"(bytes), "l"(evict_first())
      : "memory");
}

// Waits for all of this lane's.
__device__ __forceinline__ void cp_async_bulk_wait() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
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
