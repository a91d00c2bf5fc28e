// Transposes lower triangular matrices in place.
//
// A thread block moves one square from the lower triangle to the upper, and leaves zeros behind. No
// other block touches either place.
#pragma once
#include "../arch/launch.cuh"
#include "../common/fragment.cuh"

namespace transpose {

constexpr int kSide = 64, kRowsAtOnce = 4, kThreads = kSide * kRowsAtOnce;
using Shared = float[kSide][kSide + 1];  // The padding spreads a column over the banks.

__global__ void __launch_bounds__(kThreads) kernel(float* factors, int n) {
  const unsigned squares = ceil_div(n, kSide);
  const int top = blockIdx.x / squares % squares * kSide, left = blockIdx.x % squares * kSide;
  if (left > top) return;
  float* matrix = factors + int64_t(blockIdx.x / (squares * squares)) * n * n;
  auto& square = ptx::shared_memory<Shared>();

  // Visits this thread's share of the square at (first_row, first_column).
  const int j = threadIdx.x % kSide;
  const auto for_each = [&](int first_row, int first_column, auto visit) {
#pragma unroll
    for (int step = 0; step < kSide / kRowsAtOnce; ++step) {
      const int i = threadIdx.x / kSide + step * kRowsAtOnce;
      if (first_row + i < n && first_column + j < n)
        visit(step, i, matrix[int64_t(first_row + i) * n + first_column + j]);
    }
  };
  float held[kSide / kRowsAtOnce] = {};  // So that all of the loads are under way at once.
  for_each(top, left, [&](int step, int, float& entry) { held[step] = entry; });
  for_each(top, left, [&](int step, int i, float&) { square[i][j] = held[step]; });
  ptx::sync_block();
  for_each(left, top, [&](int, int i, float& entry) { entry = square[j][i]; });
  if (left < top) for_each(top, left, [](int, int, float& entry) { entry = 0; });
}

inline void launch(const Device& device, float* factors, int64_t batch, int n) {
  const int squares = ceil_div(n, kSide);
  device.launch<kernel, Shared>(batch * squares * squares, kThreads, factors, n);
}

}  // namespace transpose
