// The approximate reciprocal square root, and conversions between FP32 and pairs of 16-bit floats.
#pragma once

namespace ptx {

__device__ __forceinline__ float rsqrt(float x) {
  float y;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Rounds to nearest; `first` lands in the low half.
__device__ __forceinline__ uint32_t cvt_f16x2(float first, float second) {
  uint32_t pair;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
}

__device__ __forceinline__ uint32_t cvt_bf16x2(float first, float second) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
}

__device__ __forceinline__ float2 cvt_f32x2(uint32_t pair) {
  float2 y;
  asm("{ .reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
      : "=f"(y.x), "=f"(y.y)
      : "r"(pair));
  return y;
}

}  // namespace ptx
