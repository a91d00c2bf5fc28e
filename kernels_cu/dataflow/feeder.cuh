// The warp that draws a block's tasks, waits for their operands and copies them in.
//
// It runs ahead of the workers, so the next task's operands arrive during this task's solve.
// Lane o looks after operand o.
#pragma once
#include "shared.cuh"

namespace dataflow {

template <class Config>
class Feeder {
 public:
  __device__ Feeder(const Job& job, Shared<Config>& shared)
      : job_(job), assignments_{shared.assignments}, stages_{shared.stages} {}

  __device__ __forceinline__ void run() {
    while (true) {
      Assignment& assignment = assignments_.acquire();
      const Task task = draw();
      describe(task, assignment);
      assignments_.release();
      if (task.height == 0) return;
      if (task.column >= 0) feed(task);
    }
  }

 private:
  static __device__ int operand_row(const Task& task, int operand) {
    return operand == 0 ? max(task.column, 0) : task.row + operand - 1;
  }

  __device__ __forceinline__ Task draw() {
    uint64_t ticket = 0;
    if (ptx::lane() == 0) {
      uint64_t* counter = &job_.counters[0].value;
      ticket = ptx::atom_add(counter, 1);
      // Every block draws exactly one ticket past the end. The last of those opens a new epoch.
      const uint64_t tickets = job_.schedule.batch * job_.tasks_per_matrix + gridDim.x;
      if (ticket % kEpoch == tickets - 1) ptx::atom_add(counter, kEpoch - tickets);
    }
    ticket = ptx::shfl(ticket, 0);
    epoch_ = ticket / kEpoch * kEpoch;
    return job_.schedule.task(ticket % kEpoch, job_.tasks_per_matrix);
  }

  __device__ __forceinline__ void describe(const Task& task, Assignment& assignment) const {
    const int lane = ptx::lane();
    if (lane == 0) assignment.task = task, assignment.epoch = epoch_;
    if (task.height == 0) return;

    const auto matrix = job_.matrix<Config::kAligned>(task.matrix);
    constexpr int kEach = kOperands * kTile / 32;
    float scales[kEach];  // All loads go out before the first is used.
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      scales[i] = matrix.scale(operand_row(task, i / 2) * kTile + i % 2 * 32 + lane);
#pragma unroll
    for (int i = 0; i < kEach; ++i) assignment.scales[i / 2][i % 2 * 32 + lane] = scales[i];
  }

  __device__ __forceinline__ void feed(const Task& task) {
    const int lane = ptx::lane();
    const bool active = lane <= task.height;
    const int row = operand_row(task, active ? lane : 0);
    const Tile* tiles = job_.tile_row(task.matrix, row);
    const uint64_t* progress = &job_.progress(task.matrix, row)->value;

    uint64_t seen = 0;
    const auto await_tile = [&](int column, bool wanted) {
      const uint64_t needed = wanted ? epoch_ + column + 1 : 0;
      if (!ptx::vote_any(seen < needed)) return;
      do {
        if (seen < needed) seen = ptx::ld_relaxed(progress);
      } while (ptx::vote_any(seen < needed));
      ptx::fence_acquire();
      ptx::fence_proxy_async_global();
    };

    for (int column = 0; column < task.column; ++column) {
      await_tile(column, active);
      for (const Slice& slice : tiles[column].slices) {
        Stage& stage = stages_.acquire();
        if (active) stages_.copy(stage.operands[lane], slice);
        stages_.release();
      }
    }
    Stage& stage = stages_.acquire();
    await_tile(task.column, lane == 0);
    if (lane == 0) stages_.copy(stage.triangle, tiles[task.column].triangle);
    stages_.release();
  }

  const Job& job_;
  Assignments::Producer assignments_;
  typename Stages<Config>::Producer stages_;
  uint64_t epoch_ = 0;
};

}  // namespace dataflow
