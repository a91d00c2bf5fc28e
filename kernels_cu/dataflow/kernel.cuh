// The tile dataflow family: one persistent launch factors a batch, or one wide panel of it.
//
// Blocks draw tasks from a counter. A task is left-looking: it sums its updates in registers as
// their operands appear, solves, and writes each tile once. It waits only for tasks with earlier
// tickets, which running blocks hold, so no number of resident blocks can deadlock.
#pragma once
#include <algorithm>

#include "../launch.cuh"
#include "feeder.cuh"
#include "worker.cuh"

namespace dataflow {

constexpr int kThreads = 32 * (kStrips + 2);  // The workers, the feeder and the announcer.

// A release waits for every earlier write to reach L2, so it gets a warp of its own.
__device__ __forceinline__ void announce(Announcements::Consumer announcements) {
  while (true) {
    const Announcement news = announcements.acquire();
    if (news.height == 0) return;
    if (ptx::lane() < news.height) ptx::st_release(&news.progress[ptx::lane()].value, news.value);
    announcements.release();
  }
}

template <class Config>
__global__ void __launch_bounds__(kThreads, Config::kOccupancy)
    kernel(const __grid_constant__ Job job) {
  auto& shared = ptx::shared_memory<Shared<Config>>();
  if (threadIdx.x == 0) {
    shared.assignments.init(1, kStrips);
    shared.stages.init(1, kStrips);
    shared.announcements.init(kStrips, 1);
    ptx::fence_proxy_async_shared();
  }
  ptx::sync_block();

  if (const int warp = ptx::warp(); warp < kStrips)
    Worker<Config>(job, shared, warp).run();
  else if (warp == kStrips)
    Feeder<Config>(job, shared).run();
  else
    announce({shared.announcements});
}

template <class Config>
void launch(const Device& device, const Job& job) {
  const int blocks = std::min(job.schedule.batch * job.tasks_per_matrix,
                              Config::kOccupancy * device.multiprocessors());
  device.launch<kernel<Config>, Shared<Config>>(blocks, kThreads, job);
}

}  // namespace dataflow
