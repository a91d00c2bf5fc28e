// What a resident kernel of `Strips` strips does once a matrix has failed.
//
// +Inf on the diagonal fails there too, since FP16 operands have no scale for its row. Such a
// matrix is factored again in plain FP32, which keeps all of that out of the usual path.
#pragma once
#include "../potrf/resident/by_warp.cuh"
#include "small_batch.cuh"

#include <cmath>

namespace resident {

// Left-looking, with thread i on row i. Returns `info`.
//
// One loop runs over both the columns j and their terms k. The assembler takes a nested or a long
// loop for the hottest code, and then adds 5% to the usual path of kernels with few registers.
template <int Strips>
__device__ __forceinline__ int potrf_unblocked(const float* input, float* factor, int n,
                                               Layout layout) {
  constexpr bool kByWarp = Strips * kBlock == by_warp::kLargest;
  constexpr int kTermsAtOnce = Strips <= 4 ? 1 : 8;
  const auto at = [n](auto* matrix, bool by_columns, int row, int column) -> auto& {
    return matrix[by_columns ? column * n + row : row * n + column];
  };
  const auto a = [&](int i, int j) { return at(input, layout.input_by_columns, i, j); };
  const auto l = [&](int i, int j) -> float& { return at(factor, layout.output_by_columns, i, j); };
  const auto meet = [] { kByWarp ? ptx::sync_warp() : ptx::sync_block(); };
  const int thread = hint::fresh_lane() + (kByWarp ? 0 : 32 * hint::uniform_warp());

  meet();
  float squares = 0, products = 0;
#pragma unroll 1
  for (int j = 0, k = 0; j < n;) {
    const int i = min(max(thread, j), n - 1);
    if (k < j) {
#pragma unroll
      for (int term = 0; term < kTermsAtOnce; ++term, ++k) {
        const float above = k < j ? l(j, k) : 0, own = k < j ? l(i, k) : 0;
        squares = fmaf(above, above, squares);
        products = fmaf(own, above, products);
      }
      continue;
    }
    const float pivot = a(j, j) - squares, entry = a(i, j) - products;
    if (!is_sound(pivot)) return j + 1;
    if (i == thread) l(i, j) = i == j && pivot == INFINITY ? pivot : entry * rsqrtf(pivot);
    meet();
    ++j;
    k = 0;
    squares = products = 0;
  }
  return 0;
}

// Run by all of the matrix's threads, once its factor is written.
template <int Strips>
__device__ __forceinline__ int info_after_failure(const SmallBatch& batch, int64_t matrix) {
  const int n = ptx::shfl(batch.n, 0);  // Read anew, so that the usual path holds nothing for this.
  const float* input = batch.input + matrix * n * n;
  float* factor = batch.output + matrix * n * n;
  const auto passed = [](float entry) { return entry > 0 && entry <= FLT_MAX; };
  int row = 0;
#pragma unroll 1
  while (row + 1 < n && passed(factor[row * (n + 1)])) ++row;
  if (input[row * (n + 1)] != INFINITY) return row + 1;
  return potrf_unblocked<Strips>(input, factor, n, batch.layout);
}

}  // namespace resident
