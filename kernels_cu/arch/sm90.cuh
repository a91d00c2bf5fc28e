// The instructions that came with Hopper.
#pragma once
#include "copy.cuh"
#include "global.cuh"
#include "warp.cuh"

namespace ptx {

// A poll acquires by one fence at its end. An acquiring load would empty L1 every time.
__device__ __forceinline__ uint64_t ld_polling(const uint64_t* flag) { return ld_relaxed(flag); }
__device__ __forceinline__ void end_polling() { asm volatile("fence.acquire.gpu;" ::: "memory"); }

// Makes ordinary writes that this thread has seen visible to its later bulk copies.
__device__ __forceinline__ void fence_proxy_async_global() {
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

// Orders this thread's ordinary accesses to shared memory before later bulk copies.
__device__ __forceinline__ void fence_proxy_async_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Run by a whole warp. Calls start(lane) for each lane that wants a bulk copy.
template <class Start>
__device__ __forceinline__ void for_each_copy(bool wanted, Start start) {
  if (wanted) start(lane());
}

// Starts that lane's copy; `done` counts its bytes as they land.
template <int Bytes>
__device__ __forceinline__ void cp_async_bulk(int, void* to, const void* from, Mbarrier& done) {
  asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(shared_address(&done)), "r"(Bytes)
               : "memory");
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(Bytes), "r"(shared_address(&done))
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

// Stores four 8x8 FP16 matrices, or their transposes. row_of(l) is row l % 8 of matrix l / 8.
template <bool Transposed, class Rows>
__device__ __forceinline__ void stmatrix_x4(const uint32_t (&m)[4], Rows row_of, int lane) {
  const uint32_t row = shared_address(row_of(lane));
  if (Transposed)
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 ::"r"(row), "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3]) : "memory");
  else
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 ::"r"(row), "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3]) : "memory");
}

// Four warps together change to `Count` registers a thread, out of the block's pool.
template <int Count>
__device__ __forceinline__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ __forceinline__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

}  // namespace ptx
