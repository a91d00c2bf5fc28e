// The warp that draws a block's tasks, waits for their operands and copies them in.
//
// It runs ahead of the workers, so the next task's operands arrive during this task's solve.
// Lane o looks after operand o.
#pragma once
#include "dispenser.cuh"
#include "shared.cuh"

namespace dataflow {

template <int Occupancy>
class Feeder {
 public:
  __device__ Feeder(const Job& job, Shared<Occupancy>& shared)
      : job_(job), dispenser_(job), assignments_{shared.assignments}, stages_{shared.stages} {}

  __device__ __forceinline__ void run() {
    while (true) {
      assignments_.acquire();  // A ticket drawn any sooner would only keep an idle block from it.
      const Task task = dispenser_.draw([&] {
        assign({Task::kPause});
        assignments_.acquire();
      });
      if (task.kind == Task::kStop) return assign(task);

      const uint64_t verdict = ptx::ld_relaxed(job_.verdict(task.matrix));
      load_scales(task, assignments_.slot());
      if (ptx::vote_any(!dispenser_.on_this_rung(verdict))) continue;
      assign(task);
      if (task.column < 0) continue;
      dispenser_.rung() == kFast ? feed<Rounded>(task) : feed<Split>(task);
    }
  }

 private:
  static __device__ int operand_row(const Task& task, int operand) {
    return operand == 0 ? max(task.column, 0) : task.row + operand - 1;
  }

  __device__ __forceinline__ void assign(const Task& task) {
    if (ptx::lane() == 0) assignments_.slot().order = {task, dispenser_.rung(), dispenser_.base()};
    assignments_.release();
  }

  __device__ __forceinline__ void load_scales(const Task& task, Assignment& assignment) const {
    const int lane = ptx::lane();
    const auto matrix = job_.matrix<kUnaligned>(task.matrix);
    constexpr int kEach = kOperands * kTile / 32;
    float scales[kEach];  // All loads go out before the first is used.
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      scales[i] = matrix.scale(operand_row(task, i / 2) * kTile + i % 2 * 32 + lane);
#pragma unroll
    for (int i = 0; i < kEach; ++i) assignment.scales[i / 2][i % 2 * 32 + lane] = scales[i];
  }

  template <class Operand>
  __device__ __forceinline__ void feed(const Task& task) {
    const int lane = ptx::lane();
    const bool active = lane <= task.height;
    const int row = operand_row(task, active ? lane : 0);
    AnyRung<Tile>* tiles = job_.tile_row(task.matrix, row);
    const uint64_t* progress = job_.progress(task.matrix, row);

    uint64_t seen = 0;
    const auto await_tile = [&](int column, bool wanted) -> const Tile<Operand>& {
      const uint64_t needed = wanted ? job_.stamp(dispenser_.base(), column) : 0;
      if (ptx::vote_any(seen < needed)) {
        do {
          if (seen < needed) seen = ptx::ld_relaxed(progress);
        } while (ptx::vote_any(seen < needed));
        ptx::fence_acquire();
        ptx::fence_proxy_async_global();
      }
      return tiles[column].template as<Operand>();
    };

    for (int column = 0; column < task.column; ++column) {
      for (const Slice<Operand>& slice : await_tile(column, active).slices) {
        Stage<Operand>& stage = stages_.acquire().template as<Operand>();
        if (active) stages_.copy(stage.operands[lane], slice);
        stages_.release();
      }
    }
    Stage<Operand>& stage = stages_.acquire().template as<Operand>();
    const Tile<Operand>& diagonal = await_tile(task.column, lane == 0);
    if (lane == 0) stages_.copy(stage.triangle, diagonal.triangle);
    stages_.release();
  }

  const Job& job_;
  Dispenser dispenser_;
  Assignments::Producer assignments_;
  typename Stages<Occupancy>::Producer stages_;
};

}  // namespace dataflow
