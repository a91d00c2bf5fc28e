// Factoring a small matrix in one thread block, one warp to a strip of 16 rows.
//
// A warp works along its strip from the left. For each block it subtracts the products of the
// blocks already solved, waits for that column's pivot and solves. Having reached the diagonal
// it factors the pivot that the warps below are waiting for. So one warp is always on the
// critical path while the others prepare their sums.
#pragma once
#include "pivot.cuh"
#include "ptx/barrier.cuh"

// Named barriers. Barrier 0 belongs to the whole block.
enum Barrier { kPivotReady = 1, kStripSolved, kFirstFreeBarrier };

// The factor of `Strips` strips, as operands.
template <int Strips, class Operand>
struct Triangle {
  Packed<Operand> below_diagonal[triangular(Strips - 1)];
  Pivot<Operand> pivots[Strips];

  __device__ auto* row(int strip) { return below_diagonal + triangular(strip - 1); }
  __device__ auto* row(int strip) const { return below_diagonal + triangular(strip - 1); }
};

// Run by `strips` warps at once. For each k left of the diagonal in turn, `fetch(k)` gives the
// strip's block k and `emit(k, block, operand)` receives the factor's. Returns the diagonal block.
// `Unrolled` lets `fetch` and `emit` index registers by k.
template <bool Unrolled, int Strips, class Operand, class Fetch, class Emit, class Ready>
__device__ __forceinline__ FactoredBlock factor_strip(Triangle<Strips, Operand>& triangle,
                                                      PivotScratch& scratch, int strip, int strips,
                                                      Block diagonal, Fetch fetch, Emit emit,
                                                      Ready ready, Trace trace = {}) {
  auto* own = triangle.row(strip);
  prepare_inverse(scratch);
#pragma unroll(Unrolled ? Strips : 1)
  for (int k = 0; k < (Unrolled ? Strips - 1 : strip); ++k) {
    if (k >= strip) continue;
    const int warps = strips - k;  // Strip k's, and those below it.
    const auto* above = triangle.row(k);
    Block block[1] = {fetch(k)};
    if (k > 0) ptx::bar_sync<kStripSolved>(warps);
#pragma unroll 2
    for (int j = 0; j < k; ++j) subtract_product(block[0], own[j].left(), above[j].right());

    ptx::bar_sync<kPivotReady>(warps);
    solve(block, triangle.pivots[k]);
    const Operand solved = operand_of<Operand>(block[0]);
    own[k].store(solved);
    if (strip == k + 1) ptx::bar_arrive<kStripSolved>(warps - 1);
    subtract_product(diagonal, solved, solved);
    emit(k, block[0], solved);
  }
  return factor_pivot(diagonal, triangle.pivots[strip], scratch, trace, [&](const Split& inverse) {
    ptx::bar_arrive<kPivotReady>(strips - strip);
    ready(inverse);
    trace.mark(kPivotDone);
  });
}
