// Hopper's warpgroup products, which read both operands from shared memory. Other cards, and a
// build with CHOLKIT_NO_WGMMA, use mma.cuh in their place.
#pragma once
#include "shared.cuh"

namespace ptx {

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && !defined(CHOLKIT_NO_WGMMA)
constexpr bool kHasWgmma = true;
#else
constexpr bool kHasWgmma = false;
#endif

// Describes 64 rows of 16 FP16 entries, kept as 8x8 matrices of 128 bytes. Two of those in a run
// make eight rows, and the next eight are `stride` bytes on.
__device__ __forceinline__ uint64_t wgmma_rows(const void* first, int stride) {
  return (uint64_t(stride / 16) << 32 | 128 / 16 << 16) + shared_address(first) % (1 << 18) / 16;
}

#define CHOLKIT_4(i) "+f"(d(i)), "+f"(d(i + 1)), "+f"(d(i + 2)), "+f"(d(i + 3))
#define CHOLKIT_16(i) CHOLKIT_4(i), CHOLKIT_4(i + 4), CHOLKIT_4(i + 8), CHOLKIT_4(i + 12)
#define CHOLKIT_FIRST_32                                                                     \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"

// Starts d = d - a * transpose(b), where b has N rows, or drops the old d unless `keep`. d(i) is a
// lane's i-th of N / 2.
template <int N, class Sum>
__device__ __forceinline__ void wgmma_m64k16(Sum d, uint64_t a, uint64_t b, bool keep) {
  if constexpr (N == 64)
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %34, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16"
        " {" CHOLKIT_FIRST_32 "}, %32, %33, p, -1, 1, 0, 0; }"
        : CHOLKIT_16(0), CHOLKIT_16(16)
        : "l"(a), "l"(b), "r"(int(keep)));
  else
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16"
        " {" CHOLKIT_FIRST_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44,"
        " %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62,"
        " %63}, %64, %65, p, -1, 1, 0, 0; }"
        : CHOLKIT_16(0), CHOLKIT_16(16), CHOLKIT_16(32), CHOLKIT_16(48)
        : "l"(a), "l"(b), "r"(int(keep)));
}

// Goes before a group of products, and after the wait for them, with the registers of their sums.
template <class Sum>
__device__ __forceinline__ void wgmma_pin(Sum d, int count) {
  for (int i = 0; i < count; ++i) asm volatile("" : "+f"(d(i)));
}

__device__ __forceinline__ void wgmma_begin() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the latest `Pending` groups.
template <int Pending>
__device__ __forceinline__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

}  // namespace ptx
