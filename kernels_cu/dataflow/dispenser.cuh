// Drawing tasks, rung after rung.
//
// Each rung has a ticket for every task of every matrix, and its tickets follow those of the rung
// below. A block that draws one of the next rung's waits until this rung's are all retired. Then
// it goes on if some matrix has failed, and otherwise stops.
#pragma once
#include "job.cuh"

namespace dataflow {

// Run by a whole warp.
class Dispenser {
 public:
  __device__ explicit Dispenser(const Job& job)
      : job_(job), rung_(job.start), end_(job.resume ? 0 : per_rung()) {}

  // `finish_tasks()` must return only when the block has finished all the tasks that it drew.
  template <class Finish>
  __device__ __forceinline__ Task draw(Finish finish_tasks) {
    const uint64_t drawn = from_lane_0([&] { return ptx::atom_add(&job_.tickets->drawn.value, 1); });
    epoch_ = drawn / kEpoch;
    const int ticket = drawn % kEpoch;
    for (; ticket >= end_; end_ += per_rung(), rung_ = Rung(rung_ + 1)) {
      if (rung_ == job_.top) return stop(ticket);
      finish_tasks();
      if (!from_lane_0([&] { return await_verdict(); })) return stop(ticket);
      held_ = 0;
    }
    ++held_;
    return job_.schedule.task(ticket - end_ + per_rung(), job_.tasks_per_matrix);
  }

  __device__ Rung rung() const { return rung_; }
  __device__ uint64_t base() const { return epoch_ * kEpoch + rung_ * kRungStep; }

  // Whether a matrix has reached this rung and not given it up, by the progress of its first row.
  __device__ bool on_this_rung(uint64_t progress) const {
    return (rung_ == job_.start || progress >= base()) && progress < base() + kRungStep;
  }

 private:
  template <class Action>
  static __device__ __forceinline__ uint64_t from_lane_0(Action action) {
    return ptx::shfl<uint64_t>(ptx::lane() == 0 ? action() : 0, 0);
  }

  __device__ int per_rung() const { return job_.schedule.batch * job_.tasks_per_matrix; }

  // Retires this block's tickets, waits for everyone else's, and says whether to climb.
  __device__ __forceinline__ bool await_verdict() const {
    uint64_t* retired = &job_.tickets->retired[epoch_ % 2].value;
    ptx::red_add_release(retired, held_);
    while (ptx::ld_relaxed(retired) < uint64_t(end_)) {
    }
    ptx::fence_acquire();
    return ptx::ld_relaxed(job_.wanted()) >= base() + kRungStep;
  }

  // Every block draws exactly one ticket past the end. The last of those opens a new epoch.
  __device__ __forceinline__ Task stop(int ticket) const {
    if (ptx::lane() == 0 && ticket + 1 == end_ + int(gridDim.x)) {
      job_.tickets->retired[1 - epoch_ % 2].value = 0;
      ptx::atom_add(&job_.tickets->drawn.value, kEpoch - (ticket + 1));
    }
    return {Task::kStop};
  }

  const Job& job_;
  Rung rung_;
  int end_;       // Of this rung's tickets.
  int held_ = 0;  // Tickets drawn and not yet retired.
  uint32_t epoch_ = 0;
};

}  // namespace dataflow
