// The warp that hands each task to the consumers, and does the chores that need none of its sums:
// the scales, the limit for the fast rung's test, the upper triangle's zeros, and half of a poll.
#pragma once
#include "upper_zeros.cuh"

namespace dataflow {

class InputWarp {
 public:
  __device__ InputWarp(const Job& job, Shared& shared)
      : job_(job), shared_(shared), tasks_{shared.tasks}, inputs_{shared.inputs},
        scales_{shared.scales}, limits_{shared.limits}, diagonals_{shared.diagonals} {}

  __device__ __forceinline__ void run() {
    shared_.zeros.init();
    while (true) {
      const ScheduledTask task = tasks_.acquire();
      if (task.kind != Task::kPause) tasks_.release();
      if (ptx::lane() == 0) inputs_.slot() = task;
      inputs_.release();
      if (task.kind == Task::kStop) return shared_.zeros.wait();
      if (task.kind == Task::kPause) {
        inputs_.acquire();  // The consumers take the pause once earlier tasks have ended.
        tasks_.release();
        continue;
      }
      const float largest = produce_scales(task);
      if (traits::kFastRung && task.rung == kFast) produce_limit(task.matrix, largest);
      inputs_.acquire();  // The consumers have loaded the task, so the zeros will not delay that.
      if (task.column < 0) continue;
      // The first column has no sums to hide its zeros, so they come after its poll.
      if (task.column > 0) write_early_zeros(job_, task, shared_);
      const bool is_fast = traits::kFastRung && task.rung == kFast;
      is_fast ? help_poll<Rounded>(task) : help_poll<Split>(task);
      const Task again = inputs_.slot();  // Reading it again leaves the poll all of the registers.
      ptx::sync_warp();
      if (again.column == 0) write_early_zeros(job_, again, shared_);
    }
  }

 private:
  template <class Operand>
  __device__ __forceinline__ void help_poll(const ScheduledTask& task) {
    auto& from = job_.tile(task.matrix, task.column, task.column).template as<Operand>().diagonal;
    const uint64_t* row_stamp = job_.row_stamp(task.matrix, task.column);
    const uint64_t factored = job_.stamp(task.base, task.column, kStrips);
    auto& to = diagonals_.acquire().template as<Operand>();
    if (shared_.source == kRelay) poll<1>(to, from, row_stamp, factored, shared_.arrivals);
    ptx::fence_proxy_async_shared();
    diagonals_.release();
  }

  // Returns this lane's largest magnitude on A's diagonal.
  __device__ __forceinline__ float produce_scales(const Task& task) {
    constexpr int kEach = kTile / 32;
    float entries[2 * kEach], largest = 0;
    for (int i = 0; i < 2 * kEach; ++i) {
      const int row = i / kEach == kOwnRow ? task.row : max(task.column, 0);
      entries[i] = job_.diagonal(task.matrix, job_.entry_of(row) + i % kEach * 32 + ptx::lane());
    }
    TaskScales& scales = scales_.acquire();
    for (int i = 0; i < 2 * kEach; ++i) {
      const int index = i % kEach * 32 + ptx::lane();
      scales[i / kEach][index] = scale_for(entries[i]);
      if (traits::kLikeLapack && i < kEach) scales[kOwnColumns][index] = scale_for(entries[i]);
      largest = larger(largest, fabsf(entries[i]));
    }
    if (traits::kLikeLapack && hint::rarely(ptx::vote_any(!(largest <= FLT_MAX))))
      scale_infinite_rows(task, scales);
    scales_.release();
    return largest;
  }

  __device__ void scale_infinite_rows(const Task& task, TaskScales& scales) const;

  __device__ __forceinline__ void produce_limit(int matrix, float largest) {
    if (matrix != matrix_) norm_ = norm_lower_bound(job_.input + job_.start_of(matrix), job_.n);
    matrix_ = matrix;
    const bool too_large = ptx::vote_any(!(largest <= job_.limits.diagonal_entry * norm_));
    float& limit = limits_.acquire();
    if (ptx::lane() == 0) limit = too_large ? NAN : job_.limits.block_sum * norm_;
    limits_.release();
  }

  const Job& job_;
  Shared& shared_;
  Tasks::Consumer tasks_;
  Inputs::Producer inputs_;
  Scales::Producer scales_;
  Limits::Producer limits_;
  Diagonals::Consumer diagonals_;
  int matrix_ = -1;  // Whose norm is at hand.
  float norm_ = 0;
};

}  // namespace dataflow
