// trsm for few chains, whose steps bound the time. All solutions pass by relay, with no stamps, and
// the triangle streams through shared memory ahead of them. The bits are those of tile.cuh.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "job.cuh"
#include "relayed_strip.cuh"
#include "sides.cuh"

namespace f64::relayed_trsm {

constexpr int kStages = 5, kBlocks = 2;

// Workspace is sized before the card is known, so a larger card counts as this.
constexpr int kMostMultiprocessors = 132;

// The limit comes from timings on an H200. Past it, products bound the time, and those of tile.cuh
// are quicker, the more so where its warps without right-hand sides skip them.
inline bool suits(int batch, int n, int count, int multiprocessors = kMostMultiprocessors) {
  const double share =
      double(chains_of(batch, count)) / std::min(multiprocessors, kMostMultiprocessors);
  return share * share * ceil_div(n, kTile) <= (count > kTile / 2 ? 1 : 0.5);
}

inline int64_t counter_bytes(int batch, int n, int count) {
  const int64_t tasks = chains_of(batch, count) * ceil_div(n, kTile);
  return sizeof(Counter) + sizeof(RelayedStrip) * kWarps * tasks;
}

struct Shared {
  SharedBlock stages[kStages][kWarps];
  Triangle<kTileSquares> triangle;
  Square sides[2][kTileSquares][kThreads];  // Negated. Each thread reads only its own.
  int told[2];
  Task task;
};

// Adds the columns from `first` to `end`. The sides come before the last tile, as in tile.cuh.
template <class Unit>
__device__ __forceinline__ void add_columns(Sums<1>& sums, Shared& shared,
                                            const RelayedStrip* strips, const Window& triangle,
                                            int first, int end, Lines lines) {
  Feed<kWarps, Unit> rights(triangle, first, end, lines);
  int slot = 0;
  const auto request = [&] {
    rights.request(shared.stages[slot]), ptx::cp_async_commit();
    slot = slot + 1 < kStages ? slot + 1 : 0;
  };
  const auto read = [&](int j, int k) {
    return rights.read(shared.stages[0][j / 2], slot * sizeof(shared.stages[0]), j % 2, k);
  };
#pragma unroll 1
  for (int i = 0; i < kStages; ++i) request();
  StripReader reader(strips + first / kTile);
  ptx::cp_async_wait_group<kStages - 1>(), ptx::sync_block();
  Square other[kTileSquares];
#pragma unroll
  for (int j = 0; j < kTileSquares; ++j) other[j] = read(j, 0);
#pragma unroll 1
  for (int column = first; column < end; column += kTile) {
    // Only the next two tasks read a tile as it is solved, so that few warps poll whole strips.
    const bool is_last = column == end - kTile, is_patient = column < end - 2 * kTile;
    if (is_last)
      sums.for_each([&](int i, int j, Square& sum) {
        const Square side = shared.sides[i][j][threadIdx.x];
        sum = {sum.x + side.x, sum.y + side.y};
      });
#pragma unroll
    for (int k = 0; k < kTileSquares; ++k) {
      if (k % 2) ptx::cp_async_wait_group<kStages - 2>(), ptx::sync_block(), request();
      Square upper, lower;
      reader.receive(k, upper, lower, is_patient, is_last);
#pragma unroll
      for (int j = 0; j < kTileSquares; ++j) {
        ptx::mma_m16n8k8(sums.at[0][j], sums.at[1][j], upper, lower, other[j]);
        other[j] = read(j, 1 - k % 2);
      }
    }
  }
}

__device__ __forceinline__ void run_task(const SweepJob& job, Shared& shared) {
  const Sweep<Access>& sweep = job.sweep;
  const Task& task = shared.task;
  const int left = ptx::shfl(task.left, 0), start = ptx::shfl(sweep.identity ? task.top : 0, 0);
  const int warp = hint::uniform_warp(), n = min(sweep.n - left, kTile);
  if (left < start) return;
  const auto strips = [&] {
    const int64_t index = int64_t(task.chain) * kWarps + warp;
    return reinterpret_cast<RelayedStrip*>(job.counters + 1) + index * ceil_div(sweep.n, kTile);
  };
  shared.triangle.request<kWarps>(job.triangle(task).from(0, left), ceil_div(n, kSide), warp);
  Sums<1> sums = {};
  subtract_sides(sums, sweep, task.matrix, task.top, left, warp);
  invert_pivots<kWarps>(shared.triangle, n, sweep.unit, warp);
  if (left > start) {
    sums.for_each([&](int i, int j, Square& sum) {
      shared.sides[i][j][threadIdx.x] = sum, sum = {};
    });
    const Window triangle = job.triangle(task);
    const Lines lines = Lines::alternate(triangle, kTile, left, warp);
    if (ptx::vote_any(lines.paired))
      add_columns<double2>(sums, shared, strips(), triangle, start, left, lines);
    else
      add_columns<double>(sums, shared, strips(), triangle, start, left, lines);
  }
  trsm(sums, shared.triangle, n, StripWriter(strips()[left / kTile]));
  sums.store(job.solutions(task).from(0, left), warp);
}

__global__ void __launch_bounds__(kThreads, kBlocks) kernel(const __grid_constant__ SweepJob job) {
  auto& shared = ptx::shared_memory<Shared>();
  Worker worker(shared.told);
  await_earlier_kernels();
  const auto place = [&](int ticket) { shared.task = job.task<kTile>(ticket); };
  while (worker.draw(*job.counters, job.groups.tickets(), place)) {
    run_task(job, shared);
    ptx::cp_async_wait_group<0>(), ptx::sync_block();
  }
}

inline void launch(const DependentLauncher& device, const Sweep<Access>& sweep, Counter* counters) {
  const SweepJob job(sweep, kTile, counters);
  // A second thread block on the multiprocessor slows each step. With an identity for the
  // sides, half of the tasks are empty.
  const int tasks = job.groups.tickets(), multiprocessors = device.multiprocessors();
  const int at_once = tasks <= (sweep.identity ? 5 : 2) * multiprocessors ? 1 : kBlocks;
  device.launch<kernel, Shared>(std::min(tasks, at_once * multiprocessors), kThreads, job);
}

}  // namespace f64::relayed_trsm
