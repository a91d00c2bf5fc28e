// A warp that turns its share of the right side's squares into TF32 halves.
#pragma once
#include "ring.cuh"

namespace gemm {

// adjust(block, down, left) may change each block. The first column's halves overwrite the square,
// so they go last.
template <class Reader, class Adjust>
__device__ __forceinline__ void split(Slot& slot, int square, const Reader& reader, Adjust adjust) {
#pragma unroll
  for (int k = kDepth - 1; k >= 0; --k) {
    Fragment blocks[kDepth];
    for (int i = 0; i < kDepth; ++i)
      blocks[i] = reader.block(slot.landed[square], i * kBlock, k * kBlock);
    if (k == 0) ptx::sync_warp();
#pragma unroll
    for (int i = 0; i < kDepth; ++i)
      slot.right[k][square * kDepth + i].store(adjust(blocks[i], i * kBlock, k * kBlock));
  }
}

template <class Job>
__device__ __forceinline__ void split_right_side(const Job& job, Ring& ring, int share) {
  Station<kLanded, kFull> splitter{ring};
  with_reader(job.right_side(), 0, [&](const auto& reader) {
    ring.for_each_task([&](const Task& task) {
#pragma unroll 1
      for (int column = task.first; column < task.end; column += kSlice) {
        Slot& slot = splitter.acquire();
#pragma unroll 1
        for (int i = 0; i < kSquares / kSplitters; ++i) {
          const int square = share + i * kSplitters, top = task.left + square * kSlice;
          if (square * kSlice >= task.width) break;
          if (job.is_full(top, column))
            split(slot, square, reader, [](const Fragment& block, int, int) { return block; });
          else
            job.split_edge(slot, square, reader, top, column);
        }
        if (ptx::kHasWgmma) ptx::fence_proxy_async_shared();
        splitter.release();
      }
    });
  });
}

}  // namespace gemm
