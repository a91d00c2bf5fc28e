// The warp that draws a thread block's tasks, and tells other blocks of their results. It is also
// the first right copier. It waits for its own consumers alone, so no signal is held up for long.
#pragma once
#include "copier.cuh"

namespace gemm {

// Raises a counter to that value. Null raises none.
struct Signal {
  uint64_t* counter;
  int value;
};

template <class Job>
__device__ __forceinline__ void schedule(const Job& job, Ring& ring) {
  RightCopier copier{{ring}, 0};
  Signal owed = {};  // Lane i has that of slot i.
  const auto has_slot = [&] { return ptx::lane() == copier.turn % kSlots; };
  // A release waits for the consumers' stores to reach L2, so it is not left to them.
  const auto reclaim = [&] {
    copier.acquire();
    if (has_slot() && owed.counter) ptx::red_max_release(owed.counter, owed.value), owed = {};
  };
  for (unsigned round = 0;; ++round) {
    reclaim();  // First, so that a task is not kept from a thread block that is free sooner.
    const Task task = job.task(round);
    if (ptx::lane() == 0) ring.tasks[round % kSlots] = task;
    ptx::mbarrier_arrive(ring.barriers[kDrawn][round % kSlots]);
    if (task.end == 0) break;
    copy_right(job, task, copier, [&](int column) {
      reclaim();
      if (has_slot()) owed = job.signal(task, column);
    });
  }
#pragma unroll 1
  for (int i = 1; i < kSlots; ++i) ++copier.turn, reclaim();
}

}  // namespace gemm
