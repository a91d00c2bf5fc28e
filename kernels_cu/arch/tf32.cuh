// The tensor cores' TF32 products. An operand is an FP32 word, whose low 13 bits they ignore.
#pragma once
#include "wgmma.cuh"

namespace ptx {

// (d0 d1; d2 d3) += a * b.
__device__ __forceinline__ void mma_m16n8k8(float& d0, float& d1, float& d2, float& d3,
                                            const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#define CHOLKIT_WGMMA_TF32(n, sums, operands, keep_operand, ...)                           \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, " keep_operand ", 0;"                       \
               " wgmma.mma_async.sync.aligned.m64n" #n "k8.f32.tf32.tf32"                  \
               " {" sums "}, " operands ", p, 1, 1; }"                                     \
               : __VA_ARGS__                                                               \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(keep)))
#define CHOLKIT_FIRST_48                                                                   \
  CHOLKIT_FIRST_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44,"    \
                   " %45, %46, %47"

// Starts d += a * transpose(b), where b has N rows, or drops the old d unless `keep`. Each warp has
// 16 rows of a, in registers that it must leave alone until the product has ended.
template <int N, class Sum>
__device__ __forceinline__ void wgmma_m64k8(Sum d, const uint32_t (&a)[4], uint64_t b, bool keep) {
  if constexpr (N == 32)
    CHOLKIT_WGMMA_TF32(32, "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15",
                       "{%16, %17, %18, %19}, %20", "%21", CHOLKIT_16(0));
  else if constexpr (N == 64)
    CHOLKIT_WGMMA_TF32(64, CHOLKIT_FIRST_32, "{%32, %33, %34, %35}, %36", "%37", CHOLKIT_16(0),
                       CHOLKIT_16(16));
  else if constexpr (N == 96)
    CHOLKIT_WGMMA_TF32(96, CHOLKIT_FIRST_48, "{%48, %49, %50, %51}, %52", "%53", CHOLKIT_16(0),
                       CHOLKIT_16(16), CHOLKIT_16(32));
  else
    CHOLKIT_WGMMA_TF32(128,
                       CHOLKIT_FIRST_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58,"
                                        " %59, %60, %61, %62, %63",
                       "{%64, %65, %66, %67}, %68", "%69", CHOLKIT_16(0), CHOLKIT_16(16),
                       CHOLKIT_16(32), CHOLKIT_16(48));
}

}  // namespace ptx
