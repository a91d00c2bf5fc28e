// Global memory: single-use data, flags between blocks, and bulk copies.
#pragma once
#include "barrier.cuh"

namespace ptx {

// The `cs` forms mark data as used once, so that it is the first to leave L2.
template <class T>
__device__ __forceinline__ T ld_cs(const T* from) {
  return __ldcs(from);
}

// Predicated here, because the compiler would branch around each store and its address.
__device__ __forceinline__ void st_cs_if(bool wanted, float* to, float value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.cs.f32 [%1], %2; }"
               :
               : "r"(int(wanted)), "l"(to), "f"(value));
}

__device__ __forceinline__ void st_cs_if(bool wanted, float* to, float4 quad) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.cs.v4.f32 [%1], {%2, %3, %4, %5}; }"
      :
      : "r"(int(wanted)), "l"(to), "f"(quad.x), "f"(quad.y), "f"(quad.z), "f"(quad.w));
}

// Polls use this and one fence_acquire at the end. An acquiring load would empty L1 every time.
__device__ __forceinline__ uint64_t ld_relaxed(const uint64_t* flag) {
  uint64_t value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(flag) : "memory");
  return value;
}

__device__ __forceinline__ void fence_acquire() { asm volatile("fence.acquire.gpu;" ::: "memory"); }

__device__ __forceinline__ void red_max_release(uint64_t* flag, uint64_t value) {
  asm volatile("red.release.gpu.global.max.u64 [%0], %1;" ::"l"(flag), "l"(value) : "memory");
}

__device__ __forceinline__ void red_add_release(uint64_t* counter, uint64_t step) {
  asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(counter), "l"(step) : "memory");
}

__device__ __forceinline__ uint64_t atom_add(uint64_t* counter, uint64_t step) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(counter), step);
}

// Makes ordinary writes that this thread has seen visible to its later bulk copies.
__device__ __forceinline__ void fence_proxy_async_global() {
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

// Orders this thread's ordinary accesses to shared memory before later bulk copies.
__device__ __forceinline__ void fence_proxy_async_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Starts a copy from global to shared memory; `done` counts its bytes as they land.
__device__ __forceinline__ void cp_async_bulk(void* to, const void* from, int bytes,
                                              Mbarrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&done))
      : "memory");
}

}  // namespace ptx
