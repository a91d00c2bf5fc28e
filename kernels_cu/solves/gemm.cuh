// The long products of a 128x128 tile: sums -= left * transpose(right), straight from FP32.
//
// Each of eight warps loads a strip of both sides, 32 columns at a time. Its left strip stays in
// its registers, and its right strip goes to shared memory for all. The next columns are loaded and
// split while the tensor cores work.
#pragma once
#include "strip_cursor.cuh"
#include "tf32_operand.cuh"

namespace gemm {

constexpr int kWarps = 8, kTile = kWarps * kBlock;
constexpr int kDepth = 2, kSlice = kDepth * kBlock;
constexpr int kStageFull = 1, kFirstFreeBarrier = 2;  // Named barriers.

// With three, one barrier a slice shows both that the next stage is full and that another is free.
constexpr int kStages = 3;
using Stage = RightBlock[kDepth][kWarps];
using Stages = Stage[kStages];

// The upper triangle's part of a block that is `offset` columns right of the diagonal.
__device__ __forceinline__ Fragment upper_part(const Fragment& block, int offset) {
  return Fragment::of([&](int r, int c) {
    return Fragment::row(r) <= offset + Fragment::column() + c ? block.at[r][c] : 0;
  });
}

// A warp's strip of one side.
struct Side {
  const Matrix& matrix;
  int top;
};

// Its slices in turn. If the matrix is `Upper`, what lies left of its diagonal reads as zero.
template <bool Upper, class Aligned>
struct Slices {
  StripCursor cursor;
  int top;
  Fragment blocks[kDepth] = {};

  __device__ __forceinline__ void load() {
    for (Fragment& block : blocks) block = cursor.load(Aligned{});
  }

  __device__ __forceinline__ void arrange(int left) {
    for (int i = 0; i < kDepth; ++i) {
      blocks[i] = cursor.arranged(blocks[i]);
      if (Upper && left <= top) blocks[i] = upper_part(blocks[i], left + i * kBlock - top);
    }
  }
};

// The product of one slice. With wgmma, it runs between start() and subtract_from().
class Product {
 public:
  __device__ __forceinline__ void start(const LeftBlocks<kDepth>& left, const Stage& stage) {
    if constexpr (ptx::kHasWgmma) {
      const uint64_t right = stage[0][0].descriptor();
      bool keep = false;
      ptx::wgmma_pin(WgmmaOrder{blocks_}, 8 * kWarps), ptx::wgmma_begin();
      left.for_each_term([&](const uint32_t (&words)[4], int k, int part, int step) {
        const int offset = RightBlock::offset(k * kWarps, part, step);
        ptx::wgmma_m64n128k8(WgmmaOrder{blocks_}, words, right + offset, keep);
        keep = true;
      });
      ptx::wgmma_commit();
    }
  }

  __device__ __forceinline__ void subtract_from(Fragment (&sums)[kWarps],
                                                const LeftBlocks<kDepth>& left,
                                                const Stage& stage) {
    if constexpr (ptx::kHasWgmma) {
      ptx::wgmma_wait<0>(), ptx::wgmma_pin(WgmmaOrder{blocks_}, 8 * kWarps);
      for (int j = 0; j < kWarps; ++j) left.subtract(sums[j], blocks_[j]);
    } else {
#pragma unroll
      for (int j = 0; j < kWarps; ++j) {
        left.subtract(sums[j], &stage[0][j], kWarps);
        if (j % 2) hint::scheduling_fence();
      }
    }
  }

 private:
  Fragment blocks_[kWarps] = {};
};

// A warp that is not `Summing` only loads its right strip.
template <bool Summing, class Strip, class Await>
__device__ __forceinline__ void run(Fragment (&sums)[kWarps], Stages& stages, Strip left,
                                    Strip right, int first, int end, Await await) {
  const int warp = hint::uniform_warp();
  const auto fetch = [&](int k, Stage& stage) {
    right.arrange(k);
    for (int i = 0; i < kDepth; ++i) stage[i][warp].store(right.blocks[i]);
    if (ptx::kHasWgmma) ptx::fence_proxy_async_shared();
    if (k + kSlice < end) right.load();  // After the fence, which would wait for it.
    if (Summing) await(k + kSlice), left.load();
    ptx::bar_sync<kStageFull>(kWarps);
  };
  right.load();
  fetch(first, stages[0]);
  Product product;
#pragma unroll 1
  for (int k = first, turn = 0; k < end; k += kSlice) {
    const Stage& stage = stages[turn];
    turn = turn + 1 < kStages ? turn + 1 : 0;
    if (Summing) left.arrange(k);
    const LeftBlocks<kDepth> operand(left.blocks);
    if (Summing) product.start(operand, stage);
    if (k + kSlice < end) fetch(k + kSlice, stages[turn]);
    if (Summing) product.subtract_from(sums, operand, stage);
  }
}

// Over the columns from `first` to `end`. All warps run it, and the first `strips` have sums to
// keep. await(k) returns once the left side's columns before k may be read.
template <bool Upper, class Await>
__device__ __forceinline__ void subtract(Fragment (&sums)[kWarps], int strips, Stages& stages,
                                         Side left, Side right, int first, int end, Await await) {
  constexpr int kTogether = ptx::kHasWgmma ? card::kWarpgroup : 1;
  with_alignment(left.matrix.is_aligned() && right.matrix.is_aligned(), [&](auto aligned) {
    const auto slices = [&](Side side) {
      return Slices<Upper, decltype(aligned)>{side.matrix.at(side.top, first), side.top};
    };
    if (strips == kWarps || hint::uniform_warp() / kTogether * kTogether < strips)
      run<true>(sums, stages, slices(left), slices(right), first, end, await);
    else
      run<false>(sums, stages, slices(left), slices(right), first, end, await);
  });
}

}  // namespace gemm
