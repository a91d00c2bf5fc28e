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

__device__ __forceinline__ uint32_t fma_f16x2(uint32_t a, uint32_t b, uint32_t c) {
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}

// The larger magnitudes. NaN is the largest.
__device__ __forceinline__ uint32_t max_abs_f16x2(uint32_t a, uint32_t b) {
  asm("{ .reg .b32 x, y; abs.f16x2 x, %0; abs.f16x2 y, %1; max.NaN.f16x2 %0, x, y; }"
      : "+r"(a)
      : "r"(b));
  return a;
}

__device__ __forceinline__ uint32_t add_abs_f16x2(uint32_t a, uint32_t b) {
  asm("{ .reg .b32 x, y; abs.f16x2 x, %0; abs.f16x2 y, %1; add.f16x2 %0, x, y; }"
      : "+r"(a)
      : "r"(b));
  return a;
}

}  // namespace ptx
