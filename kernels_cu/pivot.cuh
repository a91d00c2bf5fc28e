// Factoring a diagonal block in one warp, in FP32, and solving the blocks below it.
//
// Lanes 0 to 15 hold a row of the block each. Lanes 16 to 31 hold the rows of an identity and
// run the same instructions, which turn it into the inverse of the factor at no extra cost.
#pragma once
#include "operand.cuh"
#include "scaling.cuh"

// The inverse is kept times this, which puts its entries where FP16 has all of its bits.
constexpr float kInverseGain = 2 * kUnit;

// A well-conditioned block's inverse has entries of about 1 or 2. This much means a squared pivot
// near 2^-6 of its entry of A, or a solve that loses bits: the fast rung gives up, and the others
// refine their solves.
constexpr float kLargeInverse = 12;

// What a solve needs to know of a factored diagonal block.
template <class Operand>
struct Pivot {
  Packed<Split> inverse;
};

template <>
struct Pivot<Split> {
  Packed<Split> inverse;
  Packed<Split> factor;  // Written only if `refine` is set.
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
  __device__ Block load_transposed(int left) const {
    return Block::of([&](int r, int c) { return at[Block::column() + c][left + Block::row(r)]; });
  }
  // After an elimination.
  __device__ Block factor() const {
    const Block all = load_transposed(0);
    return Block::of([&](int r, int c) { return Block::above_diagonal(r, c) ? 0 : all.at[r][c]; });
  }
};

// Eliminates all 16 columns of `block`, whose upper triangle may hold anything. Column k of the
// result goes to scratch.at[k][lane], which is also how the other lanes learn of it. So the left
// half of `scratch` ends as the transpose of the factor L, and whatever block B the right half held
// is replaced by the transpose of B * inverse(transpose(L)).
//
// The compiler likes to put updates off, in registers that a `Cramped` kernel cannot spare.
template <bool Cramped>
__device__ __forceinline__ void eliminate(const Block& block, PivotScratch& scratch) {
  const int lane = ptx::lane();
  scratch.store(0, block);
  ptx::sync_warp();

  float pivot = scratch.at[0][0], row[kBlock];
  for (int c = 0; c < kBlock; ++c) row[c] = scratch.at[lane % kBlock][lane / kBlock * kBlock + c];
  float diagonal = scratch.at[lane % kBlock][lane % kBlock];
  ptx::sync_warp();

#pragma unroll
  for (int k = 0; k < kBlock; ++k) {
    const float root = ptx::rsqrt(pivot), entry = row[k] * root;
    scratch.at[k][lane] = entry;
    if (k + 1 == kBlock) break;

    // The next column cannot wait for shared memory. Every lane works out its pivot, with the
    // same roundings as its owner, from shuffles that run beside the square root.
    const float below = ptx::shfl(row[k], k + 1) * root;
    pivot = fmaf(-below, below, ptx::shfl(diagonal, k + 1));
    row[k + 1] = fmaf(-entry, below, row[k + 1]);
    diagonal = fmaf(-entry, entry, diagonal);

    if (Cramped && k % 2 && k < kBlock / 2) ptx::scheduling_fence();
    ptx::sync_warp();
#pragma unroll
    for (int j = k + 2; j < kBlock; ++j) row[j] = fmaf(-entry, scratch.at[k][j], row[j]);
  }
  ptx::sync_warp();
}

// Returns the inverse's halves.
template <class Operand>
__device__ __forceinline__ Split fill_pivot(Pivot<Operand>& pivot, const Block& inverse,
                                            const PivotScratch& scratch) {
  const Split halves = split(inverse);
  pivot.inverse.store(halves);
  if constexpr (Operand::kParts == 2) {
    const bool refine = ptx::vote_any(!inverse.within(kLargeInverse));
    if (ptx::lane() == 0) pivot.refine = refine;
    if (__builtin_expect(refine, false)) pivot.factor.store(split(scratch.factor()));
  }
  return halves;
}

// Replaces each of the blocks by the X for which X * transpose(pivot's factor) is that block.
template <class Operand, int Count>
__device__ __forceinline__ void solve(Block (&blocks)[Count], const Pivot<Operand>& pivot) {
  Split inverse = pivot.inverse.right();
  const auto divided = [&](const Block& block, float sign) {
    return product<1>({split(block)}, {inverse}) * (sign / kInverseGain);
  };
  Block solved[Count];
  for (int i = 0; i < Count; ++i) solved[i] = divided(blocks[i], 1);
  if constexpr (Operand::kParts == 2) {
    if (__builtin_expect(pivot.refine, false)) {
      for (int i = 0; i < Count; ++i) {
        subtract_product(blocks[i], split(solved[i]), pivot.factor.right());
        inverse = pivot.inverse.right();  // Again, since registers are short.
        solved[i] -= divided(blocks[i], -1);
      }
    }
  }
  for (int i = 0; i < Count; ++i) blocks[i] = solved[i];
}
