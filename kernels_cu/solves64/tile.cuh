// trsm for any n, in one persistent launch. A stamp for each chain counts its solved columns.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../float64/lines.cuh"
#include "job.cuh"
#include "sides.cuh"

#include <algorithm>

namespace f64::tile_trsm {

inline int64_t counter_bytes(int batch, int count) {
  return sizeof(Counter) * (1 + chains_of(batch, count));
}

// The task stays in shared memory, where it takes no registers.
template <int Strips>
struct Shared : TileShared<Strips> {
  Task task;
};

template <int Strips>
__device__ __forceinline__ void run_task(const SweepJob& job, Shared<Strips>& shared,
                                         Worker& worker) {
  const Sweep<Access>& sweep = job.sweep;
  const Task& task = shared.task;
  const int left = ptx::shfl(task.left, 0), start = ptx::shfl(sweep.identity ? task.top : 0, 0);
  const int warp = hint::uniform_warp();
  if (left < start) return ptx::sync_block();
  const auto triangle = [&] { return job.triangle(task); };
  const auto solutions = [&] { return job.solutions(task); };
  const auto stamp = [&] { return job.counters + 1 + task.chain; };
  const int n = min(sweep.n - left, kTile);
  shared.triangle.template request<kWarps>(triangle().from(0, left), ceil_div(n, kSide), warp);

  // The sides come late, since each later term is rounded to their size. They come before the last
  // tile, so that no later task waits for their loads.
  Sums<Strips> sums = {};
  const int sides_at = max(left - kTile, start);
#pragma unroll 1
  for (int first = start, ready = start;;) {
    if (first == sides_at) {
      subtract_sides(sums, sweep, task.matrix, task.top, task.left, warp);
      invert_pivots<kWarps>(shared.triangle, n, sweep.unit, warp);
    }
    if (first == left) break;
    if (ready <= first) ready = worker.await(*stamp(), first);
    const int last = min(ready, first < sides_at ? sides_at : left);
    multiply(sums, shared.stages, solutions(), triangle(), first, last, warp);
    first = last;
  }
  if (warp * kBlock < solutions().rows) trsm(sums, shared.triangle, n);
  store_tile<kWarps>(sums, solutions().from(0, left), shared.stages, warp);
  worker.publish(stamp(), left + kTile < sweep.n, left + kTile);
}

template <int Strips>
__global__ void __launch_bounds__(kThreads, kBlocksAtOnce<Strips>)
    kernel(const __grid_constant__ SweepJob job) {
  auto& shared = ptx::shared_memory<Shared<Strips>>();
  Worker worker(shared.told);
  await_earlier_kernels();
  const int tasks = job.groups.tickets();
  const auto place = [&](int ticket) { shared.task = job.task<Strips * kTile>(ticket); };
  while (worker.draw(*job.counters, tasks, place)) run_task(job, shared, worker);
}

template <int Strips>
void launch_as(const DependentLauncher& device, const Sweep<Access>& sweep, Counter* counters) {
  const SweepJob job(sweep, Strips * kTile, counters);
  const int all = sweep.batch.count * job.chains;
  // With few chains, their steps bound the time, and a neighbour on the multiprocessor slows each.
  const int at_once = all * Strips < 32 ? 1 : all <= 128 ? 2 : kBlocksAtOnce<Strips>;
  device.launch<kernel<Strips>, Shared<Strips>>(
      std::min(job.groups.tickets(), at_once * device.multiprocessors()), kThreads, job);
}

// The limits come from timings on Hopper.
inline void launch(const DependentLauncher& device, const Sweep<Access>& sweep, Counter* counters) {
  const int chains = ceil_div(sweep.count, 2 * kTile);
  const int64_t all = sweep.batch.count * int64_t(chains), tasks = all * ceil_div(sweep.n, kTile);
  const bool is_mostly_full = sweep.count > chains * (3 * kTile / 2);
  const bool fills_card = all >= 24 && tasks > 3 * device.multiprocessors();
  const bool is_tall = is_mostly_full && fills_card && !sweep.identity;
  (is_tall ? launch_as<2> : launch_as<1>)(device, sweep, counters);
}

}  // namespace f64::tile_trsm
