// The warp that draws a thread block's tasks, rung after rung.
//
// Each rung has a ticket for every task of every matrix, and its tickets follow those of the rung
// below. A scheduler that draws one of the next rung's waits until every task has passed, and
// stops, or until one has failed. It then goes on once all of this rung's tasks have ended.
#pragma once
#include "upper_zeros.cuh"

namespace dataflow {

class Scheduler {
 public:
  __device__ Scheduler(const Job& job, Shared& shared)
      : job_(job), shared_(shared), tasks_{shared.tasks}, rung_(job.start),
        end_(job.resume ? 0 : per_rung()) {}

  __device__ __forceinline__ void run() {
    // Tasks of a failed matrix are only wasted. So on the first rung, no task waits for its
    // matrix's stamp to be read until this scheduler has seen a failure.
    bool seen_failure = false;
    while (true) {
      tasks_.acquire();
      const Task task = draw();
      if (task.kind == Task::kStop) return issue(task);
      const uint64_t stamp = ptx::ld_relaxed(job_.matrix_stamp(task.matrix));
      if (seen_failure || rung_ != job_.start) {
        if (ptx::vote_any(on_this_rung(stamp)))
          issue(task);
        else
          job_.count_passed(rung_, base(), kStrips);
      } else {
        issue(task);
        seen_failure = ptx::vote_any(!on_this_rung(stamp));
      }
    }
  }

 private:
  __device__ __forceinline__ void issue(const Task& task) {
    if (ptx::lane() == 0) tasks_.slot() = {task, rung_, base()};
    tasks_.release();
  }

  __device__ __forceinline__ Task draw() {
    const uint64_t drawn = job_.tickets->drawn.draw();
    epoch_ = drawn / kEpoch;
    const int ticket = drawn % kEpoch;
    for (; ticket >= end_; end_ += per_rung(), rung_ = Rung(rung_ + 1)) {
      // The last thread blocks to run out of tasks would only put off the launch's end.
      if (job_.has_late_zeros() && ticket - end_ <= gridDim.x * 3 / 4 && !will_climb()) {
        await_own_tasks();
        write_late_zeros(job_, job_.tally(base()).late_zeros, shared_);
      }
      if (rung_ == job_.top || !some_matrix_fails()) return stop(ticket);
      await_own_tasks();
      retire_tickets();
    }
    ++held_;
    return job_.schedule.task(ticket - end_ + per_rung());
  }

  // A pause is released once the earlier tasks have ended.
  __device__ __forceinline__ void await_own_tasks() { issue({Task::kPause}), tasks_.acquire(); }

  __device__ uint64_t base() const { return epoch_ * kEpoch + rung_ * kRungStep; }

  // Whether a matrix has reached this rung and not given it up.
  __device__ bool on_this_rung(uint64_t stamp) const {
    return (rung_ == job_.start || stamp >= base()) && stamp < base() + kRungStep;
  }

  __device__ int per_rung() const { return job_.schedule.batch * job_.schedule.tasks_per_matrix(); }

  // As far as is known yet. The next rung's end then has more time for the zeros.
  __device__ __forceinline__ bool will_climb() const {
    return rung_ < job_.top && ptx::vote_any(ptx::ld_relaxed(job_.failure()) > base());
  }

  // A strip that fails is never counted, so exactly one of the two things happens.
  __device__ __forceinline__ bool some_matrix_fails() const {
    const uint64_t* passed = &job_.tally(base()).passed[rung_].value;
    // An `end_` of 0 means that earlier launches ran this rung.
    const uint64_t all = end_ == 0 ? 0 : uint64_t(kStrips) * per_rung();
    while (true) {
      const bool failed = ptx::ld_relaxed(job_.failure()) > base();
      const bool all_passed = ptx::ld_relaxed(passed) == all;
      if (ptx::vote_any(failed)) return true;
      if (ptx::vote_any(all_passed)) return false;
    }
  }

  // Waits for all of this rung's tasks, so that none of them writes over the next rung's results.
  __device__ __forceinline__ void retire_tickets() {
    uint64_t* retired = &job_.tally(base()).retired.value;
    ptx::sync_warp();
    if (ptx::lane() == 0) ptx::red_add_release(retired, held_);
    held_ = 0;
    while (ptx::vote_any(ptx::ld_polling(retired) < uint64_t(end_))) {
    }
    ptx::end_polling();
  }

  // Every scheduler draws exactly one ticket past the end. The last of those opens a new epoch.
  __device__ __forceinline__ Task stop(int ticket) const {
    if (ptx::lane() == 0 && ticket + 1 == end_ + int(gridDim.x)) {
      Tally& next = job_.tally(base() + kEpoch);
      next.retired.value = next.late_zeros.value = 0;
      for (Counter& passed : next.passed) passed.value = 0;
      ptx::atom_add(&job_.tickets->drawn.value, kEpoch - (ticket + 1));
    }
    return {Task::kStop};
  }

  const Job& job_;
  const Shared& shared_;
  Tasks::Producer tasks_;
  Rung rung_;
  int end_;       // Of this rung's tickets.
  int held_ = 0;  // Tickets drawn and not yet retired.
  uint32_t epoch_ = 0;
};

}  // namespace dataflow
