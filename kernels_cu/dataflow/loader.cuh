// The warp that copies a task's input in, while the workers are still busy with the task before.
#pragma once
#include "shared.cuh"

namespace dataflow {

__device__ __forceinline__ void load_input(const Job& job, const Task& task,
                                           Assignments::Producer& assignments) {
  const int lane = ptx::lane();
  constexpr int kEach = kOperands * kTile / 32;
  float diagonal[kEach];  // These loads are under way while the copies start.
  for (int i = 0; i < kEach; ++i)
    diagonal[i] = job.diagonal(task.matrix, operand_row(task, i / 2) * kTile + i % 2 * 32 + lane);

  Assignment& assignment = assignments.acquire();
  task.for_each_tile([&](int h, int row, int column) {
    const Site site = job.site(task.matrix, row, column);
    if (job.aligned)
      assignment.sheets[h].fetch<float4>(job.source(), site);
    else
      assignment.sheets[h].fetch<float>(job.source(), site);
  });
  assignments.count_own_copies();
  for (int i = 0; i < kEach; ++i)
    assignment.scales[i / 2][i % 2 * 32 + lane] = scale_for(diagonal[i]);
}

__device__ __forceinline__ void load(const Job& job, Orders::Consumer orders,
                                     Assignments::Producer assignments) {
  while (true) {
    const Order order = orders.acquire();
    const Task::Kind kind = order.task.kind;
    if (kind != Task::kPause) orders.release();
    if (kind == Task::kPlain || kind == Task::kDiagonal) load_input(job, order.task, assignments);
    Order& slot = assignments.acquire();
    if (ptx::lane() == 0) slot = order;
    assignments.release();
    if (kind == Task::kStop) return;
    // The workers free the slot of a pause only when all earlier tasks have ended.
    if (kind == Task::kPause) assignments.acquire(), orders.release();
  }
}

}  // namespace dataflow
