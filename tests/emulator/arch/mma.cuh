#pragma once
#include "math.cuh"
#include "shared.cuh"
#include "warp.cuh"

namespace ptx {

// Tensor cores cut their sums off where FP32 arithmetic would round them.
inline float toward_zero(double sum) {
  const float nearest = sum;
  return __uint_as_float(__float_as_uint(nearest) - (std::fabs(nearest) > std::fabs(sum)));
}

// A lane's four sums advance together, because the tests spend much of their time here.
using Floats = float __attribute__((vector_size(16)));
using Doubles = double __attribute__((vector_size(32)));

template <float2 (*Widen)(uint32_t)>
void mma(float& d0, float& d1, float& d2, float& d3, const uint32_t (&a)[4], uint32_t b0,
         uint32_t b1) {
  struct Operands { Floats a[2], b; };
  const auto widen = [](uint32_t first, uint32_t second) {
    const float2 x = Widen(first), y = Widen(second);
    return Floats{x.x, x.y, y.x, y.y};
  };
  const auto lanes =
      machine::gather(Operands{{widen(a[0], a[1]), widen(a[2], a[3])}, widen(b0, b1)});
  machine::progress();
  const int row = lane() / 4, column = lane() % 4 * 2;
  Doubles sums = {d0, d1, d2, d3};
#pragma GCC unroll 8
  for (int pair = 0; pair < 8; ++pair) {
    const Floats x = lanes[4 * row + pair % 4].a[pair / 4];
    const Floats y = lanes[4 * column + pair % 4].b, z = lanes[4 * column + 4 + pair % 4].b;
    const int k = pair / 4 * 2;
    const Floats even = Floats{x[0], x[0], x[2], x[2]} * Floats{y[k], z[k], y[k], z[k]};
    const Floats odd = Floats{x[1], x[1], x[3], x[3]} * Floats{y[k + 1], z[k + 1], y[k + 1], z[k + 1]};
    sums += __builtin_convertvector(even, Doubles) + __builtin_convertvector(odd, Doubles);
  }
  d0 = toward_zero(sums[0]), d1 = toward_zero(sums[1]);
  d2 = toward_zero(sums[2]), d3 = toward_zero(sums[3]);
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
