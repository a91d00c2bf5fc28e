// A cluster's thread blocks run at the same time, and can write to each other's shared memory.
#pragma once
#include "barrier.cuh"

namespace ptx {

// Each thread of the cluster arrives once and waits once. That shows it the mbarriers that the
// others initialized before they arrived, and no other memory.
__device__ __forceinline__ void cluster_arrive() {
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed.aligned;" ::
                   : "memory");
}
__device__ __forceinline__ void cluster_wait() {
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

// The phase then also lasts until that many bytes have landed.
__device__ __forceinline__ void mbarrier_arrive_expecting(Mbarrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
               "r"(bytes)
               : "memory");
}

// The same place in the shared memory of the thread block of that rank.
__device__ __forceinline__ uint32_t address_in(int rank, const void* place) {
  uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(place)), "r"(rank));
  return address;
}

// Both start a write to the same place in that thread block, whose `done` counts the bytes.
__device__ __forceinline__ void cp_async_bulk_to(int rank, const void* place, int bytes,
                                                 Mbarrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(address_in(rank, place)), "r"(shared_address(place)), "r"(bytes),
        "r"(address_in(rank, &done))
      : "memory");
}
__device__ __forceinline__ void st_async_to(int rank, int& place, int value, Mbarrier& done) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
               :
               : "r"(address_in(rank, &place)), "r"(value), "r"(address_in(rank, &done))
               : "memory");
}

}  // namespace ptx
