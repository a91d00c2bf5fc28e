// The tasks of the float64 solves' persistent kernels.
//
// A chain is 64 or 128 right-hand sides of one matrix, and a task solves 64 of its columns. The
// task subtracts the products of the columns to its left as they appear, and then solves against
// its diagonal tile.
#pragma once
#include "../float64/groups.cuh"
#include "../float64/worker.cuh"
#include "../solves/sweep.cuh"

namespace f64 {

// Those of 64 right-hand sides.
inline int64_t chains_of(int batch, int count) { return int64_t(batch) * ceil_div(count, kTile); }

struct Task {
  int chain, matrix, top, left;
  int64_t triangle, solutions;  // The offsets of the matrices.
};

struct SweepJob {
  static constexpr int kLargestGroup = 128;

  Sweep<Access> sweep;
  int chains;  // Of one matrix.
  Groups groups;
  Counter* counters;  // The tickets, and then what the tasks tell each other. All start as zeros.

  SweepJob(const Sweep<Access>& sweep, int height, Counter* counters)
      : sweep(sweep), chains(ceil_div(sweep.count, height)),
        groups(sweep.batch.count * chains, ceil_div(sweep.n, kTile), kLargestGroup),
        counters(counters) {}

  template <int Height>
  __device__ __forceinline__ Task task(int ticket) const {
    const auto [chain, step] = groups.turn(ticket);
    const int matrix = chain / chains;
    return {chain,
            matrix,
            chain % chains * Height,
            step * kTile,
            sweep.triangle.matrices.offset(sweep.batch, matrix),
            sweep.solutions.matrices.offset(sweep.batch, matrix)};
  }

  // From the task's first row on.
  __device__ Window triangle(const Task& task) const {
    return Window::of(sweep.triangle, task.triangle).from(task.left, 0);
  }
  __device__ Window solutions(const Task& task) const {
    return Window::of(sweep.solutions, task.solutions).from(task.top, 0);
  }
};

}  // namespace f64
