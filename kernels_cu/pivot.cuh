// Factoring a diagonal block in one warp, in FP32, and solving the blocks below it.
//
// Lanes 0 to 15 hold a row of the block each. Lanes 16 to 31 hold the rows of an identity and
// run the same instructions, which turn it into the inverse of the factor at no extra cost.
#pragma once
#include "matrix.cuh"

// The inverse is kept times this, which puts its entries where FP16 has all of its bits.
constexpr float kInverseGain = 2 * kUnit;

// A solve through an inverse loses as many bits as the inverse is large. Entries over this
// (a well-conditioned block has about 1 or 2) ask for one step of refinement.
constexpr float kRefineAbove = 12;

// What a solve needs to know of a factored diagonal block.
struct Pivot {
  Packed inverse;
  Packed factor;  // Written only if `refine` is set.
  int refine;
};

// Where a warp turns a block into rows and back. The padding spreads rows over the banks.
struct alignas(16) PivotScratch {
  float at[kBlock][2 * kBlock + 4];

  __device__ float4& quad(int r, int left) {
    return *reinterpret_cast<float4*>(&at[Block::row(r)][left + Block::column()]);
  }
  __device__ void store(int left, const Block& block) {
    for (int r = 0; r < 2; ++r) quad(r, left) = block.quad(r);
  }
  __device__ Block load(int left) {
    Block block;
    for (int r = 0; r < 2; ++r) block.set_quad(r, quad(r, left));
    return block;
  }
};

// Eliminates all 16 columns. `diagonal` is the lane's own entry on the diagonal. Column k of the
// result goes to scratch.at[k][lane], which is also how the other lanes learn of it.
__device__ __forceinline__ void eliminate(float (&row)[kBlock], float diagonal,
                                          PivotScratch& scratch) {
  float pivot = ptx::shfl(diagonal, 0);
#pragma unroll
  for (int k = 0; k < kBlock; ++k) {
    const float root = ptx::rsqrt(pivot), entry = row[k] * root;
    scratch.at[k][ptx::lane()] = entry;
    if (k + 1 == kBlock) break;

    // The next column cannot wait for shared memory. Every lane works out its pivot, with the
    // same roundings as its owner, from shuffles that run beside the square root.
    const float below = ptx::shfl(row[k], k + 1) * root;
    pivot = fmaf(-below, below, ptx::shfl(diagonal, k + 1));
    row[k + 1] = fmaf(-entry, below, row[k + 1]);
    diagonal = fmaf(-entry, entry, diagonal);

    ptx::sync_warp();
#pragma unroll
    for (int j = k + 2; j < kBlock; ++j) row[j] = fmaf(-entry, scratch.at[k][j], row[j]);
  }
}

// Returns the factor of `block`, whose upper triangle may hold anything, and fills in `pivot`.
__device__ __forceinline__ Block factor_pivot(const Block& block, Pivot& pivot,
                                              PivotScratch& scratch) {
  const int lane = ptx::lane();
  const Block identity = Block::of(
      [](int r, int c) { return Block::row(r) == Block::column() + c ? kInverseGain : 0.0f; });
  scratch.store(0, block);
  scratch.store(kBlock, identity);
  ptx::sync_warp();

  float row[kBlock];
#pragma unroll
  for (int c = 0; c < kBlock; ++c) row[c] = scratch.at[lane % kBlock][lane / kBlock * kBlock + c];
  const float diagonal = scratch.at[lane % kBlock][lane % kBlock];
  ptx::sync_warp();
  eliminate(row, diagonal, scratch);
  ptx::sync_warp();

  const Block inverse = scratch.load(kBlock);
  const Block factor = Block::of([&](int r, int c) {
    const int i = Block::row(r), j = Block::column() + c;
    return j <= i ? scratch.at[j][i] : 0.0f;
  });

  float largest = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) largest = fmaxf(largest, fabsf(inverse.at[i / 4][i % 4]));
  const bool refine = ptx::vote_any(largest > kRefineAbove);
  pivot.inverse.store(split(inverse));
  if (lane == 0) pivot.refine = refine;
  if (__builtin_expect(refine, false)) pivot.factor.store(split(factor));
  return factor;
}

// Replaces each of the blocks by the X for which X * transpose(pivot's factor) is that block.
template <int Count>
__device__ __forceinline__ void solve(Block (&blocks)[Count], const Pivot& pivot) {
  const Split inverse = pivot.inverse.right();
  const bool refine = pivot.refine;
  Block solved[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i)
    solved[i] = product(split(blocks[i]), inverse) * (1 / kInverseGain);
  if (__builtin_expect(refine, false)) {
    const Split factor = pivot.factor.right();
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      blocks[i] -= product(split(solved[i]), factor);
      solved[i] -= product(split(blocks[i]), inverse) * (-1 / kInverseGain);
    }
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) blocks[i] = solved[i];
}
