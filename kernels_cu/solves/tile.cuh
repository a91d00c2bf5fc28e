// trsm for n above 128, in one persistent launch.
//
// A chain is up to 128 right-hand sides of one matrix, and a task solves 128 of its columns. The
// task subtracts the products of the columns to its left as they appear, and then solves against
// its diagonal tile. Thread blocks draw tasks from a counter, and run them in that order. A task
// waits only for earlier ones, whatever its numbers are, so nothing can deadlock.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../potrf/tile/counters.cuh"
#include "diagonal.cuh"
#include "gemm.cuh"
#include "sweep.cuh"

#include <algorithm>

namespace tile_trsm {

using dataflow::Counter;
using gemm::kTile;
using gemm::kWarps;

struct Schedule {
  int height;  // Right-hand sides in a chain.
  int chains;  // Of one matrix.
  int group;   // Chains that advance together. More hide the waits; fewer stay in L2.
  int steps;   // Tasks in a chain.

  static Schedule of(int batch, int n, int count) {
    // Half of the warps finish a step sooner, which pays while the card has room for all.
    constexpr int kFewChains = 16, kMostChains = 132;
    const int height = batch * int64_t(ceil_div(count, kTile)) <= kFewChains ? kTile / 2 : kTile;
    const int steps = ceil_div(n, kTile);
    return {height, ceil_div(count, height), std::clamp(1024 / steps, 16, kMostChains), steps};
  }

  // One for the tickets, and one for each chain: the columns that it has solved.
  int64_t counter_bytes(int batch) const { return sizeof(Counter) * (1 + int64_t(batch) * chains); }
};

struct Job {
  Sweep<BlockAccess> sweep;
  Schedule schedule;
  Counter* counters;  // They start as zeros.

  __host__ __device__ int tasks() const {
    return sweep.batch.count * schedule.chains * schedule.steps;
  }
};

// If the card has room for both, the diagonal tile is loaded ahead of the products. Otherwise it
// takes the stages' place after them.
struct SideBySide {
  gemm::Stages stages;
  DiagonalTile<kWarps> diagonal;
  int ticket;
};
struct InTurns {
  union {
    gemm::Stages stages;
    DiagonalTile<kWarps> diagonal;
  };
  int ticket;
};
constexpr bool kLoadsAhead = sizeof(SideBySide) <= card::kSharedBytes;
using Shared = std::conditional_t<kLoadsAhead, SideBySide, InTurns>;

class Task {
 public:
  __device__ __forceinline__ Task(const Job& job, int ticket) : sweep_(job.sweep) {
    const auto [height, chains, group, steps] = job.schedule;
    const int first = ticket / (group * steps) * group;
    const int members = min(group, sweep_.batch.count * chains - first);
    const int chain = first + (ticket - first * steps) % members;
    matrix_ = chain / chains, left_ = (ticket - first * steps) / members * kTile;
    first_side_ = chain % chains * height;
    strips_ = ceil_div(min(height, sweep_.count - first_side_), kBlock);
    solved_ = &job.counters[1 + chain].value;
  }

  // Calls `ends_soon` once it waits for no other task.
  template <class Notice>
  __device__ __forceinline__ void run(Shared& shared, Notice ends_soon) const {
    const int first = sweep_.identity ? first_side_ / kTile * kTile : 0;
    if (left_ < first) return ends_soon();
    const int top = warp_ < strips_ ? first_side_ + warp_ * kBlock : sweep_.count;
    const Matrix triangle(sweep_.triangle, sweep_.batch, matrix_);
    const Matrix solutions(sweep_.solutions, sweep_.batch, matrix_);

    SideStrip first_sides(sweep_, matrix_, top, left_);
    first_sides.request();
    if (kLoadsAhead) shared.diagonal.load(triangle, left_, sweep_.n, sweep_.unit);
    Fragment sums[kWarps] = {first_sides.requested()};
    if (left_ > first) {  // Its barriers also show that the diagonal tile is whole.
      int seen = 0;
      gemm::subtract<false>(sums, strips_, shared.stages, {solutions, top},
                            {triangle, left_ + warp_ * kBlock}, first, left_,
                            [&](int columns) { await(columns, seen); });
    } else if (kLoadsAhead) {
      ptx::sync_block();
    }
    ends_soon();
    if (!kLoadsAhead) {
      ptx::sync_block();
      shared.diagonal.load(triangle, left_, sweep_.n, sweep_.unit);
      ptx::sync_block();
    }

    const bool is_awaited = left_ + kTile < sweep_.n;
    if (warp_ < strips_) {
      StripCursor to = solutions.at(top, left_);
      const SideStrip other_sides(sweep_, matrix_, top, left_ + kBlock);
      const int blocks = min(kWarps, ceil_div(sweep_.n - left_, kBlock));
      shared.diagonal.solve<false>(sums, other_sides, blocks, [&](int k, const Fragment& solved) {
        to.store(solved);
        if (is_awaited && k % gemm::kDepth == gemm::kDepth - 1) signal(k / gemm::kDepth);
      });
    } else if (is_awaited && warp_ == kSignalWarp) {
#pragma unroll 1
      for (int slice = 0; slice < kSlices; ++slice) signal(slice);
    }
  }

 private:
  static constexpr int kSlices = kTile / gemm::kSlice, kSignalWarp = kWarps - 1;

  __device__ __forceinline__ void await(int columns, int& seen) const {
    if (seen >= columns) return;
    do seen = ptx::ld_polling(solved_);
    while (ptx::vote_any(seen < columns));
    seen = ptx::shfl(seen, 0), ptx::end_polling(), ptx::sync_warp();
  }

  // Raising the counter waits for the stores to reach L2. That falls to the last warp, which is the
  // first to have no strip. Each slice has a barrier of its own, so the others never wait for it.
  template <int Slice = 0>
  __device__ __forceinline__ void signal(int slice) const {
    if constexpr (Slice + 1 < kSlices)
      if (slice > Slice) return signal<Slice + 1>(slice);
    constexpr int kStored = gemm::kFirstFreeBarrier + Slice;
    const int warps = min(strips_ + 1, kWarps);
    if (warp_ != kSignalWarp) return ptx::bar_arrive<kStored>(warps);
    ptx::bar_sync<kStored>(warps);
    if (ptx::lane() == 0) ptx::red_max_release(solved_, left_ + (Slice + 1) * gemm::kSlice);
  }

  const Sweep<BlockAccess>& sweep_;
  const int warp_ = hint::uniform_warp();
  int matrix_, first_side_, strips_, left_;
  uint64_t* solved_;
};

__global__ void __launch_bounds__(32 * kWarps, 1) kernel(const __grid_constant__ Job job) {
  auto& shared = ptx::shared_memory<Shared>();
  int next = 0;
  const auto draw = [&] {
    if (threadIdx.x == 0) next = ptx::atom_add(&job.counters->value, 1);
  };
  await_earlier_kernels();
  draw();
  while (true) {
    ptx::sync_block();
    if (threadIdx.x == 0) shared.ticket = next;
    ptx::sync_block();
    const int ticket = ptx::shfl(shared.ticket, 0);
    if (ticket >= job.tasks()) return;
    Task(job, ticket).run(shared, draw);
  }
}

inline void launch(const DependentLauncher& device, const Job& job) {
  device.launch<kernel, Shared>(std::min(job.tasks(), device.multiprocessors()), 32 * kWarps, job);
}

}  // namespace tile_trsm
