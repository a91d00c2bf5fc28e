// The warp that draws a block's tasks and copies their input in, while the workers are still busy.
#pragma once
#include "dispenser.cuh"
#include "shared.cuh"

namespace dataflow {

class Loader {
 public:
  __device__ Loader(const Job& job, Shared& shared)
      : job_(job), dispenser_(job), orders_{shared.orders}, assignments_{shared.assignments} {}

  __device__ __forceinline__ void run() {
    while (true) {
      orders_.acquire();
      const Task task = dispenser_.draw([&] {
        assignments_.acquire();
        send(assignments_, {{Task::kPause}});
        assignments_.acquire();
      });
      if (task.kind == Task::kStop) break;
      load(task);
    }
    send(orders_, {{Task::kStop}});
    assignments_.acquire();
    send(assignments_, {{Task::kStop}});
  }

 private:
  template <class Queue>
  static __device__ __forceinline__ void send(Queue& queue, const Order& order) {
    if (ptx::lane() == 0) static_cast<Order&>(queue.slot()) = order;
    queue.release();
  }

  // Drops the task if its matrix is on another rung.
  __device__ __forceinline__ void load(const Task& task) {
    const int lane = ptx::lane();
    const uint64_t verdict = ptx::ld_relaxed(job_.verdict(task.matrix));
    constexpr int kEach = kOperands * kTile / 32;
    float diagonal[kEach];  // These loads are under way while the copies start.
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      diagonal[i] = job_.diagonal(task.matrix, operand_row(task, i / 2) * kTile + i % 2 * 32 + lane);
    Order order{task, dispenser_.rung(), dispenser_.base()};
#pragma unroll
    for (int h = 0; h < kHeight; ++h)
      order.homes[h] = job_.home(task.matrix, task.row_of(h), task.column_of(h));
    if (ptx::vote_any(!dispenser_.on_this_rung(verdict))) return;
    send(orders_, order);

    Assignment& assignment = assignments_.acquire();
    task.for_each_tile([&](int h, int row, int column) {
      const Site site = job_.site(task.matrix, row, column);
      if (job_.aligned)
        assignment.sheets[h].fetch<float4>(job_.source(), site);
      else
        assignment.sheets[h].fetch<float>(job_.source(), site);
    });
    assignments_.count_own_copies();
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      assignment.scales[i / 2][i % 2 * 32 + lane] = scale_for(diagonal[i]);
    send(assignments_, order);
  }

  const Job& job_;
  Dispenser dispenser_;
  Orders::Producer orders_;
  Assignments::Producer assignments_;
};

}  // namespace dataflow
