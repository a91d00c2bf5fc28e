// The tile dataflow family: one persistent launch factors a batch, or one wide panel of it.
//
// Blocks draw tasks from a counter. A task is left-looking: it sums its updates in registers as
// their operands appear, solves, and writes each tile once. It waits only for tasks with earlier
// tickets, which running blocks hold, so no number of resident blocks can deadlock.
#pragma once
#include "../launch.cuh"
#include "dispenser.cuh"
#include "feeder.cuh"
#include "loader.cuh"
#include "porter.cuh"
#include "worker.cuh"

#include <algorithm>

namespace dataflow {

// The warps' roles: the workers, the porters, and one warp for each of the rest.
enum Role { kFirstPorter = kStrips, kAnnouncer = kStrips + kPorters, kFeeder, kLoader, kDispenser };
constexpr int kWarps = kDispenser + 1;
// Equal shares would be 168, which is too few for the workers.
constexpr int kWorkerRegisters = 232, kHelperRegisters = 136;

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

__global__ void __launch_bounds__(32 * kWarps, 1) kernel(const __grid_constant__ Job job) {
  auto& shared = ptx::shared_memory<Shared>();
  if (threadIdx.x == 0) {
    shared.orders.init(1, 2);
    shared.assignments.init(1, kStrips);
    shared.allowances.init(1, kPorters);
    shared.stages.init(1, kStrips);
    shared.arrivals.init(1, kStrips);
    shared.announcements.init(kStrips, 1);
    shared.shipments.init(kStrips, kPorters);
    ptx::fence_proxy_async_shared();
  }
  ptx::sync_block();

  const int warp = ptx::warp();
  if (warp < kStrips) {
    ptx::take_registers<kWorkerRegisters>();
    work(job, shared);
  } else {
    ptx::give_up_registers<kHelperRegisters>();
    if (warp == kLoader)
      Loader(job, shared).run();
    else if (warp == kDispenser)
      Dispenser(job, shared.orders).run();
    else if (warp == kFeeder)
      Feeder(job, shared).run();
    else if (warp == kAnnouncer)
      announce(job, {shared.announcements});
    else
      Porter{job, warp - kFirstPorter}.run({shared.shipments}, {shared.allowances});
  }
}

inline void launch(const Device& device, const Job& job) {
  const int blocks = std::min(job.schedule.batch * job.tasks_per_matrix, device.multiprocessors());
  device.launch<kernel, Shared>(blocks, 32 * kWarps, job);
}

}  // namespace dataflow
