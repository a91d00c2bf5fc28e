// Transposes the triangles of row-major matrices, in place or into others.
//
// A thread block moves one square across the diagonal. No other block touches either place.
#pragma once
#include "../arch/launch.cuh"
#include "../common/fragment.cuh"

namespace transpose {

constexpr int kSide = 64, kRowsAtOnce = 4, kThreads = kSide * kRowsAtOnce;
using Shared = float[kSide][kSide + 1];  // The padding spreads a column over the banks.

enum Direction {
  kUp,    // Of whole triangular matrices. It leaves zeros in the lower triangle.
  kDown,  // It writes only the lower triangle, so in place the upper one survives.
};

template <Direction D>
__global__ void __launch_bounds__(kThreads) kernel(const float* from, float* to, int n) {
  const unsigned squares = ceil_div(n, kSide);
  const int top = blockIdx.x / squares % squares * kSide, left = blockIdx.x % squares * kSide;
  if (D == kUp ? left > top : left < top) return;
  const int64_t start = int64_t(blockIdx.x / (squares * squares)) * n * n;
  auto& square = ptx::shared_memory<Shared>();

  // Visits this thread's share of the square at (first_row, first_column).
  const int j = threadIdx.x % kSide;
  const auto for_each = [&](int first_row, int first_column, auto visit) {
#pragma unroll
    for (int step = 0; step < kSide / kRowsAtOnce; ++step) {
      const int i = threadIdx.x / kSide + step * kRowsAtOnce;
      if (first_row + i < n && first_column + j < n)
        visit(step, i, start + int64_t(first_row + i) * n + first_column + j);
    }
  };
  float held[kSide / kRowsAtOnce] = {};  // So that all of the loads are under way at once.
  for_each(top, left, [&](int step, int, int64_t at) { held[step] = from[at]; });
  for_each(top, left, [&](int step, int i, int64_t) { square[i][j] = held[step]; });
  ptx::sync_block();
  for_each(left, top, [&](int, int i, int64_t at) {
    if (D == kUp || left > top || j <= i) to[at] = square[j][i];
  });
  if (D == kUp && left < top) for_each(top, left, [&](int, int, int64_t at) { to[at] = 0; });
}

template <Direction D>
void launch(const Device& device, uintptr_t from, uintptr_t to, int64_t batch, int n) {
  const int squares = ceil_div(n, kSide);
  device.launch<kernel<D>, Shared>(batch * squares * squares, kThreads,
                                   reinterpret_cast<const float*>(from),
                                   reinterpret_cast<float*>(to), n);
}

}  // namespace transpose
