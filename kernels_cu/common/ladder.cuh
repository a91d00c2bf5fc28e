// The precision ladder. A matrix that fails on one rung is factored again on the next.
#pragma once
#include "fragment.cuh"

enum Rung {
  kFast,      // Solved blocks are rounded to FP16. Fails on a small pivot or a large residual.
  kAccurate,  // As good as FP32. Fails on a pivot that is not positive.
  kLifted,    // The same with a raised diagonal, for a matrix that is definite only up to roundoff.
};

// No matrix climbs past this. A failure there runs to the end, and leaves NaN on the diagonal.
#ifndef CHOLKIT_TOP_RUNG
#define CHOLKIT_TOP_RUNG kLifted
#endif
constexpr Rung kTopRung = CHOLKIT_TOP_RUNG;

// A diagonal block of a matrix of order n, as a rung sees it. The lift costs at most 4 units.
__device__ __forceinline__ Fragment for_rung(Rung rung, const Fragment& block, int n) {
  if (rung != kLifted) return block;
  const float lift = 1 + fminf(4 * 0x1p-23f * n, 2e-4f);
  return Fragment::of(
      [&](int r, int c) { return block.at[r][c] * (Fragment::on_diagonal(r, c) ? lift : 1); });
}
