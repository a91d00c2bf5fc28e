#pragma once
#include "../machine.h"

#ifndef EMULATOR_NAN
#define EMULATOR_NAN 0x7fff
#endif

namespace ptx {

inline float rsqrt(float x) { return 1 / std::sqrt(std::fpclassify(x) == FP_SUBNORMAL ? 0.0 : x); }

inline uint32_t cvt_f16x2(float first, float second) {
  const auto half = [](float x) -> uint32_t {
    return std::isnan(x) ? EMULATOR_NAN : machine::bits<uint16_t>(_Float16(x));
  };
  return half(first) | half(second) << 16;
}

inline uint32_t cvt_bf16x2(float first, float second) {
  const auto upper = [](float x) -> uint32_t {
    const uint32_t bits = __float_as_uint(x);
    return std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return upper(first) | upper(second) << 16;
}

inline float2 cvt_f32x2(uint32_t pair) {
  const auto whole = [](uint16_t half) { return float(machine::bits<_Float16>(half)); };
  return {whole(pair), whole(pair >> 16)};
}

inline uint32_t fma_f16x2(uint32_t a, uint32_t b, uint32_t c) {
  const float2 x = cvt_f32x2(a), y = cvt_f32x2(b), z = cvt_f32x2(c);
  return cvt_f16x2(x.x * y.x + z.x, x.y * y.y + z.y);
}

inline uint32_t max_abs_f16x2(uint32_t a, uint32_t b) {
  return max(a & 0x7fff, b & 0x7fff) | max(a & 0x7fff0000, b & 0x7fff0000);
}

inline uint32_t add_abs_f16x2(uint32_t a, uint32_t b) {
  return fma_f16x2(a & 0x7fff7fff, 0x3c003c00, b & 0x7fff7fff) & 0x7fff7fff;
}

}  // namespace ptx
