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

// A factored diagonal block, ready for the tensor cores.
struct PackedPivot {
  Packed<Split> inverse, factor;

  __device__ Split inverse_halves() const { return inverse.right(); }
  __device__ Split factor_halves() const { return factor.right(); }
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
  // Before an elimination that should give the inverse.
  __device__ void prime() {
    const auto gain = [](int r, int c) { return Block::on_diagonal(r, c) ? kInverseGain : 0; };
    store(kBlock, Block::of(gain));
  }
  // After it.
  __device__ Block inverse() { return load(kBlock); }
  __device__ Block factor() const {
    const Block all = load_transposed(0);
    return Block::of([&](int r, int c) { return Block::above_diagonal(r, c) ? 0 : all.at[r][c]; });
  }
  __device__ Split inverse_halves() { return split(inverse()); }
  __device__ Split factor_halves() const { return split(factor()); }
  // The same memory, once all of the above has been read.
  __device__ PackedPivot& packed() { return reinterpret_cast<PackedPivot&>(*this); }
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

// Replaces each of the blocks by the X for which X * transpose(pivot's factor) is that block.
// The pivot is ready once `wait` returns, and all that can be done without it comes first.
template <class Operand, int Count, class Pivot, class Wait>
__device__ __forceinline__ void solve(Block (&blocks)[Count], Pivot&& pivot, Wait wait) {
  Split halves[Count];
  for (int i = 0; i < Count; ++i) halves[i] = split(blocks[i]);
  wait();
  const Split inverse = pivot.inverse_halves();
  Block solved[Count];
  for (int i = 0; i < Count; ++i)
    solved[i] = product<1>({halves[i]}, {inverse}) * (1 / kInverseGain);
  if constexpr (Operand::kParts == 2) {
    if (__builtin_expect(ptx::vote_any(!inverse.parts[0].widened().within(kLargeInverse)), false))
      for (int i = 0; i < Count; ++i) {
        subtract_product(blocks[i], split(solved[i]), pivot.factor_halves());
        ptx::sync_warp();  // Makes the compiler read the inverse again, since registers are short.
        solved[i] -= product<1>({split(blocks[i])}, {pivot.inverse_halves()}) * (-1 / kInverseGain);
      }
  }
  for (int i = 0; i < Count; ++i) blocks[i] = solved[i];
}
