// The ZeroWriter of zeros_by_copies.cuh, for cards without bulk copies. All lanes share each row.
#pragma once
#include "../../common/zeros.cuh"

struct ZeroWriter {
  static constexpr int kRowsAtOnce = 1;

  __device__ void init() {}
  __device__ __forceinline__ void start(float* row, int length) const { write_zeros(row, length); }
  __device__ void wait() const {}
};
