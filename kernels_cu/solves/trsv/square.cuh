// The arithmetic of trsv: a warp's work on one 32x32 square, with a lane to a row.
#pragma once
#include "../../arch/library_only.cuh"
#include "../../arch/ptx.cuh"

#include <cfloat>

namespace trsv {

constexpr int kSide = 32;
using Square = float[kSide][kSide + 1];  // The padding spreads a column over the banks.

// x -= row * solved, for each right-hand side. Four short sums are faster than one, and round less.
template <int Count>
__device__ __forceinline__ void subtract(float (&x)[Count], const float (&row)[kSide],
                                         const float (&solved)[Count][kSide]) {
  for (int i = 0; i < Count; ++i) {
    float sums[4] = {};
    for (int j = 0; j < kSide; ++j) sums[j % 4] = fmaf(row[j], solved[i][j], sums[j % 4]);
    x[i] -= (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

// Solves the first `rows` rows of a square on the diagonal. A shuffle takes far longer than a
// product, so `Width` rows can share one round of them. Every lane then solves those rows itself.
template <int Width, int Count>
__device__ __forceinline__ void substitute(float (&x)[Count], const Square& square,
                                           float reciprocal, int rows) {
  const int lane = ptx::lane();
#pragma unroll
  for (int first = 0; first < kSide; first += Width) {
    if (Width == 1 && first % 8 == 0 && first + 1 >= rows) break;
    for (float& entry : x) {
      float solved[Width];
      for (int j = 0; j < Width; ++j)
        solved[j] = ptx::shfl(j == 0 ? entry * reciprocal : entry, first + j);
      for (int j = 0; j < Width; ++j) {
        for (int k = 0; k < j; ++k)
          solved[j] = fmaf(-square[first + j][first + k], solved[k], solved[j]);
        if (j > 0) solved[j] *= ptx::shfl(reciprocal, first + j);
        const float updated = fmaf(-square[lane][first + j], solved[j], entry);
        entry = lane > first + j ? updated : entry;
      }
    }
  }
  for (float& entry : x) entry *= reciprocal;
}

// A diagonal square's solve by its inverse. A lane holds a row of each.
//
// The test of each row's residual bounds the componentwise backward error, as substitution does. No
// scaling of rows or columns changes its outcome, and neither does a later row or another side.
class InvertedSquare {
 public:
  __device__ __forceinline__ void invert(const Square& square, float reciprocal) {
    const int lane = ptx::lane();
    for (int j = 0; j < kSide; ++j) row_[j] = j < lane ? square[lane][j] : 0, negated_[j] = 0;
#pragma unroll
    for (int k = kSide - 1; k > 0; --k) {
      const float scaled = ((k == lane) - negated_[k]) * ptx::shfl(reciprocal, k);
      if (k > lane) continue;
#pragma unroll
      for (int j = 0; j < kSide; ++j)
        if (j < k) negated_[j] = fmaf(scaled, square[k][j], negated_[j]);
    }
  }

  // Solves x. If a row fails the test, substitute(x) takes it and the later ones.
  template <int Count, class Substitute>
  __device__ __forceinline__ void solve(float (&x)[Count], float reciprocal,
                                        float (&shown)[Count][kSide], Substitute substitute) const {
    // The zeros right of the diagonal would carry an Inf or NaN into earlier rows.
    const auto show = [&](auto entry) {
      ptx::sync_warp();
      for (int i = 0; i < Count; ++i)
        shown[i][ptx::lane()] = fabsf(entry(i)) <= FLT_MAX ? entry(i) : 0;
      ptx::sync_warp();
    };
    float guess[Count];
    for (int i = 0; i < Count; ++i) guess[i] = x[i] * reciprocal;
    show([&](int i) { return guess[i]; });
    subtract(guess, negated_, shown);
    show([&](int i) { return guess[i]; });

    uint32_t failed[Count], any_failed = 0;
    for (int i = 0; i < Count; ++i)
      any_failed |= failed[i] = ptx::vote_ballot(!passes(x[i], guess[i], reciprocal, shown[i]));
    const auto is_kept = [&](int i) { return failed[i] << (31 - ptx::lane()) == 0; };
    if (any_failed) {
      show([&](int i) { return is_kept(i) ? guess[i] : 0; });
      subtract(x, row_, shown);
      for (int i = 0; i < Count; ++i) x[i] = is_kept(i) ? 0 : x[i];
      substitute(x);
    }
    for (int i = 0; i < Count; ++i) x[i] = is_kept(i) ? guess[i] : x[i];
    ptx::sync_warp();
  }

 private:
  static constexpr float kLargestResidual = 0x1p-21f;

  __device__ __forceinline__ bool passes(float side, float own, float reciprocal,
                                         const float (&solved)[kSide]) const {
    float sums[2] = {}, sizes[2] = {};
    for (int j = 0; j < kSide; ++j) {
      sums[j % 2] = fmaf(row_[j], solved[j], sums[j % 2]);
      sizes[j % 2] = fmaf(fabsf(row_[j]), fabsf(solved[j]), sizes[j % 2]);
    }
    const float residual = fmaf(side - (sums[0] + sums[1]), reciprocal, -own);
    const float size = fmaf(sizes[0] + sizes[1], fabsf(reciprocal), fabsf(own));
    return fabsf(residual) <= kLargestResidual * size && size <= FLT_MAX;
  }

  // Both are zero from the diagonal on. The inverse is of the rows divided by their pivots.
  float row_[kSide] = {}, negated_[kSide] = {};
};

}  // namespace trsv
