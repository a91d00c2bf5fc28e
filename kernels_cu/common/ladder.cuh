// The precision ladder. A matrix that fails on one rung is factored again on the next.
#pragma once
#include "fragment.cuh"

enum Rung {
  kFast,      // Solved blocks are rounded to FP16. Fails on a small pivot or a large residual.
  kAccurate,  // As good as FP32. Fails on a pivot that is not positive.
  kLifted,    // The same with a raised diagonal, for a matrix that is definite only up to roundoff.
};

// A module's root includes this file first. In the namespace `traits` it then states those of the
// following that its kernels read:
//
//   kFastRung         Whether the fast rung is compiled.
//   kTopRung          No matrix climbs past this. A failure there runs to the end, and leaves NaN
//                     on the diagonal.
//   kLikeLapack       Whether a launch can write `info` and column-major factors, and factors a
//                     matrix with +Inf on its diagonal.
//   kEagerRefinement  Whether solves are refined sooner, and from their rounded solution. Without
//                     it, the accurate rung fails some nearly singular matrices that FP32 factors.
//   kShortSums        Whether sums between a tile's sections span 32 columns, and not 64. The
//                     longer ones' truncation fails some matrices of equal entries.

// A diagonal block of a matrix of order n, as a rung sees it. The lift costs at most 4 units.
__device__ __forceinline__ Fragment for_rung(Rung rung, const Fragment& block, int n) {
  if (rung != kLifted) return block;
  const float lift = 1 + fminf(4 * 0x1p-23f * n, 2e-4f);
  return Fragment::of(
      [&](int r, int c) { return block.at[r][c] * (Fragment::on_diagonal(r, c) ? lift : 1); });
}
