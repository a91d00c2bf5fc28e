// The warp that waits for a task's operands and copies them in. Lanes 0 and 1 take a Side each.
#pragma once
#include "shared.cuh"

namespace dataflow {

class OperandProducer {
 public:
  __device__ OperandProducer(const Job& job, Shared& shared)
      : job_(job), shared_(shared), tasks_{shared.tasks}, stages_{shared.stages},
        diagonals_{shared.diagonals} {}

  __device__ __forceinline__ void run() {
    while (true) {
      const ScheduledTask task = tasks_.acquire();
      if (task.kind == Task::kStop) return;
      if (tasks_.turn == 0 && task.column > 1) await_first_input(task);
      if (task.kind != Task::kPause) load_input(task);
      if (task.kind == Task::kPause || task.column < 0)
        tasks_.release();
      else if (traits::kFastRung && task.rung == kFast)
        produce<Rounded>(task);
      else
        produce<Split>(task);
    }
  }

 private:
  // At the start all thread blocks read at once, so later columns let the first tile go ahead.
  __device__ __forceinline__ void await_first_input(const ScheduledTask& task) const {
    const uint64_t loaded = job_.stamp(task.base, 0, 0) + kBlanked;
    while (ptx::vote_any(ptx::ld_relaxed(job_.row_stamp(task.matrix, 0)) < loaded)) {
    }
  }

  __device__ __forceinline__ void load_input(const Task& task) {
    const int end = task.column + (task.kind == Task::kDiagonal ? 2 : 1);
#pragma unroll 1
    for (int i = kSections * max(task.column, 0); i < kSections * end; ++i) {
      const auto place = job_.place(task.matrix, task.row, i / kSections, i % kSections * kSection);
      InputRows& rows = stages_.acquire().rounded.input;
      if (job_.aligned)
        rows.load<float4>(job_.source(), place);
      else
        rows.load<float>(job_.source(), place);
      stages_.count_own_copies();
      stages_.release();
    }
  }

  template <class Operand>
  __device__ __forceinline__ void produce(const ScheduledTask& task) {
    const int side = ptx::lane();
    const bool active = side == kDiagonalRow || (side == kOwnRow && task.column > 0);
    const int row = side == kOwnRow ? task.row : task.column;
    const uint64_t* row_stamp = job_.row_stamp(task.matrix, row);
    const uint64_t summed = job_.stamp(task.base, task.column, 0), blanked = summed + kBlanked;
    const uint64_t factored = job_.stamp(task.base, task.column, kStrips);

    // Releasing the task lets the scheduler draw the next. That waits until this one is sure to end
    // soon, since an idle thread block could otherwise have started the next one sooner.
    const uint64_t ends_soon = side == kOwnRow             ? summed
                               : task.kind == Task::kPlain ? blanked
                                                           : factored;
    bool released = false;
    uint64_t seen = 0;
    const auto await = [&](uint64_t needed) {
      if (!ptx::vote_any(active && seen < needed)) return;
      do {
        if (active) seen = ptx::ld_polling(row_stamp);
      } while (ptx::vote_any(active && seen < needed));
      ptx::end_polling();
      ptx::fence_proxy_async_global();
      if (released || ptx::vote_any(active && seen < ends_soon)) return;
      tasks_.release();
      released = true;
    };

    constexpr int kWidth = Slice<Operand>::kWidth;
    AnyRung<OperandTile>* tiles = &job_.tile(task.matrix, row, 0);
    for (int k = 0; k < task.column * kStrips; k += kWidth) {
      Stage<Operand>& stage = stages_.acquire().template as<Operand>();
      auto& slices = tiles[k / kStrips].template as<Operand>().slices;
      await(job_.stamp(task.base, 0, k + kWidth));
      ptx::for_each_copy(active, [&](int lane) {
        stages_.copy(lane, stage.slices[lane], slices[k % kStrips / kWidth]);
      });
      stages_.release();
    }

    auto& to = diagonals_.acquire().template as<Operand>();
    auto& from = job_.tile(task.matrix, task.column, task.column).template as<Operand>().diagonal;
    await(side == kDiagonalRow ? blanked : 0);
    const bool complete = ptx::vote_any(side == kDiagonalRow && seen >= factored);
    ptx::for_each_copy(complete && side == kDiagonalRow,
                       [&](int lane) { diagonals_.copy(lane, to, from); });
    if (side == kDiagonalRow)
      shared_.source = !complete ? kRelay : seen < task.base + kRungStep ? kWholeTile : kStaleTile;
    diagonals_.release();
    for (int i = 0; i < Stage<Operand>::kKept; ++i) stages_.pass();
    if (complete)
      for (int k = 0; k < from.kArrivals; ++k) shared_.arrivals.announce(k);
    else
      poll<0>(to, from, job_.row_stamp(task.matrix, task.column), factored, shared_.arrivals);
    if (!released) tasks_.release();
  }

  const Job& job_;
  Shared& shared_;
  Tasks::Consumer tasks_;
  Stages::Producer stages_;
  Diagonals::Producer diagonals_;
};

}  // namespace dataflow
