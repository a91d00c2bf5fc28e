#pragma once
#include "math.cuh"
#include "shared.cuh"
#include "warp.cuh"

namespace ptx {

// Tensor cores cut their sums off where FP32 arithmetic would round them.
inline float toward_zero(double sum) {
  const float nearest = sum;
  return std::fabs(nearest) > std::fabs(sum) ? std::nextafter(nearest, 0.0f) : nearest;
}

template <float2 (*Widen)(uint32_t)>
void mma(float& d0, float& d1, float& d2, float& d3, const uint32_t (&a)[4], uint32_t b0,
         uint32_t b1) {
  struct Operands { uint32_t a[4], b[2]; };
  const auto lanes = machine::gather(Operands{{a[0], a[1], a[2], a[3]}, {b0, b1}});
  machine::progress();
  float* sums[4] = {&d0, &d1, &d2, &d3};
  for (int i = 0; i < 4; ++i) {
    const int row = lane() / 4, column = lane() % 4 * 2 + i % 2;
    double sum = *sums[i];
    for (int pair = 0; pair < 8; ++pair) {
      const float2 x = Widen(lanes[4 * row + pair % 4].a[i / 2 + pair / 4 * 2]);
      const float2 y = Widen(lanes[4 * column + pair % 4].b[pair / 4]);
      sum += double(x.x * y.x) + double(x.y * y.y);
    }
    *sums[i] = toward_zero(sum);
  }
}

constexpr auto mma_m16n8k16 = mma<cvt_f32x2>;

inline void mma_m16n8k16_f16(uint32_t& d0, uint32_t& d1, const uint32_t (&a)[4], uint32_t b0,
                             uint32_t b1) {
  float2 upper = cvt_f32x2(d0), lower = cvt_f32x2(d1);
  mma_m16n8k16(upper.x, upper.y, lower.x, lower.y, a, b0, b1);
  d0 = cvt_f16x2(upper.x, upper.y), d1 = cvt_f16x2(lower.x, lower.y);
}

inline float2 widen_bf16x2(uint32_t pair) {
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
}

inline float4 mma_m16n8k16_bf16(const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  float4 d = {};
  mma<widen_bf16x2>(d.x, d.y, d.z, d.w, a, b0, b1);
  return d;
}

inline uint32_t movmatrix(uint32_t pair) {
  const auto pairs = machine::gather(pair);
  machine::progress();
  const int row = lane() / 4, column = lane() % 4 * 2;
  const auto entry = [&](int r, int c) { return pairs[4 * r + c / 2] >> c % 2 * 16 & 0xffff; };
  return entry(column, row) | entry(column + 1, row) << 16;
}

inline void ldmatrix_x4(uint32_t& m0, uint32_t& m1, uint32_t& m2, uint32_t& m3,
                        const uint32_t* row) {
  const auto rows = machine::gather(*reinterpret_cast<const uint4*>(row));
  machine::progress();
  uint32_t* matrices[4] = {&m0, &m1, &m2, &m3};
  for (int m = 0; m < 4; ++m) {
    const uint4 words = rows[8 * m + lane() / 4];
    const uint32_t word[4] = {words.x, words.y, words.z, words.w};
    *matrices[m] = word[lane() % 4];
  }
}

}  // namespace ptx
