// The warp that copies a task's input in, while the workers are still busy with the task before.
#pragma once
#include "shared.cuh"

namespace dataflow {

class Loader {
 public:
  __device__ Loader(const Job& job, Shared& shared)
      : job_(job),
        orders_{shared.orders},
        assignments_{shared.assignments},
        allowances_{shared.allowances} {}

  __device__ __forceinline__ void run() {
    while (true) {
      const Order order = orders_.acquire();
      const Task::Kind kind = order.task.kind;
      const bool has_input = kind == Task::kPlain || kind == Task::kDiagonal;
      if (kind != Task::kPause) orders_.release();
      if (has_input) load_input(order.task);
      Order& slot = assignments_.acquire();
      if (ptx::lane() == 0) slot = order;
      assignments_.release();
      if (kind == Task::kStop) return;
      // The workers free the slot of a pause only when all earlier tasks have ended.
      if (kind == Task::kPause) assignments_.acquire(), orders_.release();
      if (has_input && order.rung == kFast) post_allowance(order.task.matrix);
    }
  }

 private:
  static constexpr int kEach = kOperands * kTile / 32;

  __device__ __forceinline__ void load_input(const Task& task) {
    // These loads are under way while the copies start.
    for (int i = 0; i < kEach; ++i)
      diagonal_[i] = job_.diagonal(task.matrix,
                                   operand_row(task, i / 2) * kTile + i % 2 * 32 + ptx::lane());

    Assignment& assignment = assignments_.acquire();
    task.for_each_tile([&](int h, int row, int column) {
      const Site site = job_.site(task.matrix, row, column);
      if (job_.aligned)
        assignment.sheets[h].fetch<float4>(job_.source(), site);
      else
        assignment.sheets[h].fetch<float>(job_.source(), site);
    });
    assignments_.count_own_copies();
    write_scales(assignment.scales);
  }

  // The porters need this last, so it follows the assignment.
  __device__ __forceinline__ void post_allowance(int matrix) {
    if (matrix != matrix_)
      norm_ = norm_lower_bound(job_.input + int64_t(matrix) * job_.n * job_.n, job_.n);
    matrix_ = matrix;
    bool too_large = false;
    for (const float entry : diagonal_) too_large |= !(entry <= job_.limits.diagonal_entry * norm_);
    const float block_sum = ptx::vote_any(too_large) ? NAN : job_.limits.block_sum * norm_;

    Allowance& allowance = allowances_.acquire();
    write_scales(allowance.scales);
    if (ptx::lane() == 0) allowance.block_sum = block_sum;
    allowances_.release();
  }

  __device__ __forceinline__ void write_scales(float (&scales)[kOperands][kTile]) const {
    for (int i = 0; i < kEach; ++i)
      scales[i / 2][i % 2 * 32 + ptx::lane()] = scale_for(diagonal_[i]);
  }

  const Job& job_;
  Orders::Consumer orders_;
  Assignments::Producer assignments_;
  Allowances::Producer allowances_;
  float diagonal_[kEach];  // This lane's entries of A's diagonal, in the rows of the operands.
  int matrix_ = -1;        // Whose norm is at hand.
  float norm_ = 0;
};

}  // namespace dataflow
