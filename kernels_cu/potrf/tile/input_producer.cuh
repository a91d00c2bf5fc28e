// The warp that copies a task's input in, while the consumers are busy with the task before.
#pragma once
#include "shared.cuh"

namespace dataflow {

class InputProducer {
 public:
  __device__ InputProducer(const Job& job, Shared& shared)
      : job_(job), tasks_{shared.tasks}, inputs_{shared.inputs}, budgets_{shared.budgets} {}

  __device__ __forceinline__ void run() {
    while (true) {
      const ScheduledTask scheduled = tasks_.acquire();
      const Task::Kind kind = scheduled.task.kind;
      const bool has_input = kind == Task::kPlain || kind == Task::kDiagonal;
      if (kind != Task::kPause) tasks_.release();
      if (has_input) load_input(scheduled.task);
      ScheduledTask& slot = inputs_.acquire();
      if (ptx::lane() == 0) slot = scheduled;
      inputs_.release();
      if (kind == Task::kStop) return;
      // The consumers free the slot of a pause only when all earlier tasks have ended.
      if (kind == Task::kPause) inputs_.acquire(), tasks_.release();
      if (has_input && scheduled.rung == kFast) produce_budget(scheduled.task.matrix);
    }
  }

 private:
  static constexpr int kEach = kOperands * kTile / 32;
  static_assert(kTile == 2 * 32, "a lane has two of each operand's diagonal entries");

  __device__ __forceinline__ void load_input(const Task& task) {
    // These loads are under way while the copies start.
    for (int i = 0; i < kEach; ++i)
      diagonal_[i] = job_.diagonal(task.matrix,
                                   operand_row(task, i / 2) * kTile + i % 2 * 32 + ptx::lane());

    TaskInput& input = inputs_.acquire();
    task.for_each_tile([&](int h, int row, int column) {
      const TilePlace place = job_.place(task.matrix, row, column);
      if (job_.aligned)
        input.tiles[h].load<float4>(job_.source(), place);
      else
        input.tiles[h].load<float>(job_.source(), place);
    });
    inputs_.count_own_copies();
    write_scales(input.scales);
  }

  // The epilogue needs this last, so it follows the input.
  __device__ __forceinline__ void produce_budget(int matrix) {
    if (matrix != matrix_)
      norm_ = norm_lower_bound(job_.input + int64_t(matrix) * job_.n * job_.n, job_.n);
    matrix_ = matrix;
    bool too_large = false;
    for (const float entry : diagonal_) too_large |= !(entry <= job_.limits.diagonal_entry * norm_);
    const float block_sum = ptx::vote_any(too_large) ? NAN : job_.limits.block_sum * norm_;

    ResidualBudget& budget = budgets_.acquire();
    write_scales(budget.scales);
    if (ptx::lane() == 0) budget.block_sum = block_sum;
    budgets_.release();
  }

  __device__ __forceinline__ void write_scales(float (&scales)[kOperands][kTile]) const {
    for (int i = 0; i < kEach; ++i)
      scales[i / 2][i % 2 * 32 + ptx::lane()] = scale_for(diagonal_[i]);
  }

  const Job& job_;
  Tasks::Consumer tasks_;
  Inputs::Producer inputs_;
  Budgets::Producer budgets_;
  float diagonal_[kEach];  // This lane's entries of A's diagonal, in the rows of the operands.
  int matrix_ = -1;        // Whose norm is at hand.
  float norm_ = 0;
};

}  // namespace dataflow
