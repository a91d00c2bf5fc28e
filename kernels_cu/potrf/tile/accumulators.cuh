// A consumer warp's strip of one tile, in registers, and the products that update it.
#pragma once
#include "shared.cuh"

namespace dataflow {

static_assert(kHalf == limits::kWarpgroup);

// Whether gemm() only starts its products. They then end in groups, by ptx::wgmma_commit().
template <class Operand>
constexpr bool kGemmIsAsync = ptx::kHasWgmma && !Operand::kIsSplit;

struct Accumulators {
  Fragment at[kStrips];

  // Subtracts own * transpose(other) from the first `Blocks`. It needs the whole warpgroup.
  template <int Blocks, class Operand>
  __device__ __forceinline__ void gemm(int strip, const Slice<Operand>& own,
                                       const Slice<Operand>& other) {
    if constexpr (ptx::kHasWgmma)
      gemm_by_warpgroup<Blocks>(strip, own, other);
    else
      own.template subtract_product<Blocks>(at, strip, other);
  }

  // Subtracts the squares of slices that the thread block has just written, as far as the diagonal.
  // The upper strips are needed first, so they do not wait for their warpgroup.
  template <class Operand>
  __device__ __forceinline__ void syrk(int strip, const Slice<Operand>* slices) {
    if (strip < kHalf) {
#pragma unroll 1
      for (int i = 0; i < Operand::kParts; ++i)
        slices[i].template subtract_product<kHalf>(at, strip, slices[i]);
      return;
    }
    if constexpr (ptx::kHasWgmma) ptx::fence_proxy_async_shared(), pin();
#pragma unroll 1
    for (int i = 0; i < Operand::kParts; ++i) gemm<kStrips>(strip, slices[i], slices[i]);
    if constexpr (kGemmIsAsync<Operand>) ptx::wgmma_commit(), ptx::wgmma_wait<0>(), pin();
  }

  // Subtracts the products of a block that was solved in column k, from blocks `first` to `end`.
  template <class Operand>
  __device__ __forceinline__ void update(const Operand& solved, DiagonalTile<Operand>& against,
                                         int k, int first, int end) {
#pragma unroll
    for (int j = 1; j < kStrips; ++j) {
      if (j < first || j >= end) continue;
      gemm_subtract(at[j], solved, against.at(j, k).right());
      if (Operand::kIsSplit && j % 3 == 1 && first < j && j + 1 < end) hint::scheduling_fence();
    }
  }

  __device__ __forceinline__ void pin() { ptx::wgmma_pin(Registers{at}, 8 * kStrips); }

 private:
  // In wgmma's order.
  struct Registers {
    Fragment* blocks;
    __device__ float& operator()(int i) const {
      return blocks[i / 8].at[i / 2 % 2][i / 4 % 2 * 2 + i % 2];
    }
  };

  // The same sums in the same order as gemm_subtract's.
  template <int Blocks, class Operand>
  __device__ __forceinline__ void gemm_by_warpgroup(int strip, const Slice<Operand>& own,
                                                    const Slice<Operand>& other) {
    constexpr int kWidth = Slice<Operand>::kWidth, kAtOnce = Operand::kIsSplit ? kHalf : Blocks;
    const uint64_t left = own.at[0][strip & kHalf].descriptor(),
                   right = other.at[0][0].descriptor();
#pragma unroll
    for (int k = 0; k < Blocks; k += kAtOnce) {
      Fragment apart[kHalf] = {};
      const Registers sum{Operand::kIsSplit ? apart : at};
      const auto start = [&](int d, int own_part, int other_part, bool keep = true) {
        const auto step = Packed<Operand>::step;
        ptx::wgmma_m64k16<kAtOnce * kBlock>(sum, left + step(d * kStrips, own_part),
                                            right + step(d * kStrips + k, other_part), keep);
      };
      if (Operand::kIsSplit) ptx::wgmma_pin(sum, 8 * kHalf);
      ptx::wgmma_begin();
      for (int d = 0; Operand::kIsSplit && d < kWidth; ++d) start(d, 1, 0, d > 0), start(d, 0, 1);
      for (int d = 0; d < kWidth; ++d) start(d, 0, 0);
      if constexpr (Operand::kIsSplit) {
        ptx::wgmma_commit(), ptx::wgmma_wait<0>(), ptx::wgmma_pin(sum, 8 * kHalf);
        for (int i = 0; i < kHalf; ++i) at[k + i] = at[k + i] + apart[i];
      }
    }
  }
};

}  // namespace dataflow
