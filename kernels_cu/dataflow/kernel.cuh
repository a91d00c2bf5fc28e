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
__device__ __forceinline__ void announce(const Job& job, Announcements::Consumer announcements) {
  while (true) {
    const Announcement news = announcements.acquire();
    if (news.height == 0) return;
    if (ptx::lane() < news.height)
      ptx::red_max_release(job.progress(news.matrix, news.row + ptx::lane()), news.stamp);
    announcements.release();
  }
}

template <int Occupancy>
__global__ void __launch_bounds__(kThreads, Occupancy)
    kernel(const __grid_constant__ Job job) {
  auto& shared = ptx::shared_memory<Shared<Occupancy>>();
  if (threadIdx.x == 0) {
    shared.assignments.init(1, kStrips);
    shared.stages.init(1, kStrips);
    shared.announcements.init(kStrips, 1);
    ptx::fence_proxy_async_shared();
  }
  ptx::sync_block();

  if (const int warp = ptx::warp(); warp < kStrips)
    work(job, shared, warp);
  else if (warp == kStrips)
    Feeder<Occupancy>(job, shared).run();
  else
    announce(job, {shared.announcements});
}

template <int Occupancy>
void launch(const Device& device, const Job& job) {
  const int blocks = std::min(job.schedule.batch * job.tasks_per_matrix,
                              Occupancy * device.multiprocessors());
  device.launch<kernel<Occupancy>, Shared<Occupancy>>(blocks, kThreads, job);
}

}  // namespace dataflow
