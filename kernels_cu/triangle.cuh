// Factoring a small matrix in one thread block, one warp to a strip of 16 rows.
//
// A warp works along its strip from the left. For each block it subtracts the products of the
// blocks already solved, waits for that column's pivot and solves. Having reached the diagonal
// it factors the pivot that the warps below are waiting for. So one warp is always on the
// critical path while the others prepare their sums.
#pragma once
#include "pivot.cuh"
#include "trace.cuh"

// A strip's diagonal block.
struct FactoredBlock {
  Block factor;
  Split inverse;
  bool sound;  // False in any lane means that the matrix has failed on this rung.
};

// Named barriers. Barrier 0 belongs to the whole block.
enum Barrier { kPivotReady = 1, kStripSolved, kFirstFreeBarrier };

// The factor of `Strips` strips, as operands.
template <int Strips, class Operand>
struct Triangle {
  static constexpr int kStrips = Strips;
  Packed<Operand> below_diagonal[triangular(Strips - 1)];
  Pivot<Operand> pivots[Strips];

  __device__ auto* row(int strip) { return below_diagonal + triangular(strip - 1); }
  __device__ auto* row(int strip) const { return below_diagonal + triangular(strip - 1); }
  __device__ auto& pivot(int strip) { return pivots[strip]; }
};

// Run by `strips` warps at once, on a Triangle or its like. For each k left of the diagonal in
// turn, `fetch(k)` gives the strip's block k and `emit(k, block, operand)` receives the factor's.
//
// `Cramped` warps share one scratch. With one each, less of its use is on the critical path.
template <bool Cramped, class Operand, class Layout, class Fetch, class Emit>
__device__ __forceinline__ FactoredBlock factor_strip(Layout& triangle, PivotScratch& scratch,
                                                      int strip, int strips, Block diagonal,
                                                      Fetch fetch, Emit emit, Trace trace = {}) {
  auto* own = triangle.row(strip);
  const auto gain = [](int r, int c) { return Block::on_diagonal(r, c) ? kInverseGain : 0.0f; };
  if (!Cramped) scratch.store(kBlock, Block::of(gain));

  // A short loop is unrolled, which lets `fetch` keep its blocks in registers.
  constexpr bool kUnrolled = Layout::kStrips <= 4;
#pragma unroll(kUnrolled ? Layout::kStrips : 1)
  for (int k = 0; k < (kUnrolled ? Layout::kStrips - 1 : strip); ++k) {
    if (k >= strip) continue;
    const int warps = strips - k;  // Strip k's, and those below it.
    const auto* above = triangle.row(k);
    Block block[1] = {fetch(k)};
    const int lane = Cramped ? ptx::lane_afresh() : ptx::lane();
    const auto update = [&](int j) {
      subtract_product(block[0], own[j].left(lane), above[j].right(lane));
    };
#pragma unroll(4 / Operand::kParts)
    for (int j = 0; j < k - 1; ++j) update(j);
    if (k > 0) ptx::bar_sync<kStripSolved>(warps), update(k - 1);  // Strip k's newest block.

    ptx::bar_sync<kPivotReady>(warps);
    solve(block, triangle.pivot(k));
    const Operand solved = operand_of<Operand>(block[0]);
    own[k].store(solved);
    if (strip == k + 1) ptx::bar_arrive<kStripSolved>(warps - 1);
    subtract_product(diagonal, solved, solved);
    emit(k, block[0], solved);
  }

  trace.mark(kPivotBegun);
  if (Cramped) scratch.store(kBlock, Block::of(gain));
  eliminate<Cramped>(diagonal, scratch);
  trace.mark(kEliminated);
  const Block inverse = scratch.load(kBlock);
  const Split halves = fill_pivot(triangle.pivot(strip), inverse, scratch);
  Block factor;
  if (Cramped) factor = scratch.factor();
  ptx::bar_arrive<kPivotReady>(strips - strip);
  trace.mark(kPivotDone);
  if (!Cramped) factor = scratch.factor();
  const bool sound = Operand::kParts == 1 ? inverse.within(kLargeInverse) : factor.finite();
  return {factor, halves, sound};
}
