#pragma once
#include "mma.cuh"

namespace ptx {

inline void mma_m16n8k8(float& d0, float& d1, float& d2, float& d3, const uint32_t (&a)[4],
                        uint32_t b0, uint32_t b1) {
  struct Operands { float a[4], b[2]; };
  const auto cut = [](uint32_t word) { return __uint_as_float(word & 0xffffe000); };
  const auto lanes = machine::gather(
      Operands{{cut(a[0]), cut(a[1]), cut(a[2]), cut(a[3])}, {cut(b0), cut(b1)}});
  machine::progress();
  float* sums[4] = {&d0, &d1, &d2, &d3};
  for (int i = 0; i < 4; ++i) {
    const int row = lane() / 4, column = lane() % 4 * 2 + i % 2;
    double sum = *sums[i];
    for (int k = 0; k < 8; ++k)
      sum += double(lanes[4 * row + k % 4].a[i / 2 + k / 4 * 2]) * lanes[4 * column + k % 4].b[k / 4];
    *sums[i] = toward_zero(sum);
  }
}

template <int N, class Sum>
void wgmma_m64k8(Sum, const uint32_t (&)[4], uint64_t, bool);

}  // namespace ptx
