// A warp that keeps the sums of one strip.
#pragma once
#include "ring.cuh"

namespace gemm {

using Strip = Fragment[kDepth];  // Of one slice.

// Named barriers: one for each warpgroup's turn, and then those that a job may use.
constexpr int kFirstTurn = 1, kSecondTurn = 2, kFirstFreeBarrier = 3;

struct Consumer : Station<kFull, kEmpty> {
  int strip;

  // Waits for the slot, and reads this warp's left strip.
  __device__ __forceinline__ void read(const BlockAccess& access, Strip& left) const {
    with_reader(access, strip % kDepth * kBlock, [&](const auto& reader) {
      load(reader, left, 0);
      for (Fragment& block : left) block = reader.arranged(block);
    });
  }

  // The task's slices up to column `end`. adjust(column, left) may change each left strip.
  //
  // The warpgroups take turns: while one multiplies, the other adds up and splits its next strip.
  template <class Adjust>
  __device__ __forceinline__ void subtract_slices(Fragment (&sums)[kStrips], const Task& task,
                                                  const BlockAccess& access, int end,
                                                  Adjust adjust) {
    const bool takes_turns = ptx::kHasWgmma && task.height > card::kWarpgroup * kBlock;
    with_reader(access, strip % kDepth * kBlock, [&](const auto& reader) {
      Strip loaded;
      if (ptx::kHasWgmma) load(reader, loaded, 0);
#pragma unroll 1
      for (int column = task.first; column < end; column += kSlice) {
        if (!ptx::kHasWgmma) load(reader, loaded, 0);
        Strip blocks = {reader.arranged(loaded[0]), reader.arranged(loaded[1])};
        adjust(column, blocks);
        const LeftBlocks<kDepth> left(blocks);
        if (takes_turns) left.keep(), await_turn();
        subtract<kStrips>(sums, left, 0, [&] {
          if (takes_turns) pass_turn();
          // The last slice is loaded twice, since a branch would cost moves.
          if (ptx::kHasWgmma) load(reader, loaded, column + kSlice < end);
        });
      }
    });
  }

  // Subtracts left * transpose(right) from `Blocks` blocks of sums, and releases the slot. The
  // right side starts at that strip. The sums start at block `From`, and move down to block 0.
  template <int Blocks, int From = 0, class Meanwhile>
  __device__ __forceinline__ void subtract(Fragment (&sums)[kStrips],
                                           const LeftBlocks<kDepth>& left, int right_strip,
                                           Meanwhile meanwhile) {
    const RightBlock* right = &slot().right[0][right_strip];
    if constexpr (ptx::kHasWgmma) {
      Fragment products[Blocks] = {};
      const uint64_t descriptor = right->descriptor();
      bool keep = false;
      ptx::wgmma_pin(WgmmaOrder{products}, 8 * Blocks), ptx::wgmma_begin();
      left.for_each_term([&](const uint32_t (&words)[4], int k, int part, int step) {
        const int offset = RightBlock::offset(k * kStrips, part, step);
        ptx::wgmma_m64k8<Blocks * kBlock>(WgmmaOrder{products}, words, descriptor + offset, keep);
        keep = true;
      });
      ptx::wgmma_commit();
      meanwhile();
      ptx::wgmma_wait<0>(), ptx::wgmma_pin(WgmmaOrder{products}, 8 * Blocks);
      release();
      for (int j = 0; j < Blocks; ++j) left.subtract(sums[j] = sums[From + j], products[j]);
    } else {
      meanwhile();
#pragma unroll
      for (int j = 0; j < Blocks; ++j) {
        left.subtract(sums[j] = sums[From + j], right + j, kStrips);
        hint::scheduling_fence();
      }
      release();
    }
  }

  __device__ bool is_in_first_group() const { return strip < card::kWarpgroup; }

  __device__ __forceinline__ void pass_turn() const {
    is_in_first_group() ? ptx::bar_arrive<kSecondTurn>(kStrips)
                        : ptx::bar_arrive<kFirstTurn>(kStrips);
  }

  __device__ __forceinline__ void await_turn() const {
    is_in_first_group() ? ptx::bar_sync<kFirstTurn>(kStrips) : ptx::bar_sync<kSecondTurn>(kStrips);
  }

 private:
  template <Form F>
  __device__ __forceinline__ void load(const Reader<F>& reader, Strip& left, int ahead) const {
    const Square& square = acquire(ahead).left[strip / kDepth];
    for (int k = 0; k < kDepth; ++k) left[k] = reader.load(square, 0, k * kBlock);
  }
};

template <class Job>
__device__ __forceinline__ void consume(const Job& job, Ring& ring, int strip) {
  Consumer consumer{{ring}, strip};
  if (ptx::kHasWgmma && !consumer.is_in_first_group()) consumer.pass_turn();
  ring.for_each_task([&](const Task& task) {
    // A warp takes part if one that it works with has rows. Those past the task's hold anything.
    constexpr int kTogether = ptx::kHasWgmma ? card::kWarpgroup : kDepth;
    if (strip / kTogether * kTogether * kBlock < task.height) return job.consume(task, consumer);
#pragma unroll 1
    for (int column = task.first; column < task.end; column += kSlice)
      consumer.acquire(), consumer.release();
  });
  if (ptx::kHasWgmma && consumer.is_in_first_group()) consumer.await_turn();
}

}  // namespace gemm
