// The long products of 128x128 tiles, sums -= left * transpose(right), straight from FP32.
//
// The kernel is persistent and each warp has one role, so a task's first slices arrive while the
// last one ends. ring.cuh draws how they are connected. A `Job` has:
//
//   tasks(), task(round)          Their number, and the thread block's next
//   batch(), right_side()
//   first_square(task, column)    The right side's first that is of any use
//   is_full(top, left)            Whether the right side's square there is split as it is
//   split_edge(...)               Prepares any other
//   copy_left(task, copier)       It may wait for other thread blocks
//   consume(task, consumer)
//   signal(task, column)          What is raised once the consumers have released that slice
#pragma once
#include "../../arch/dependent_launch.cuh"
#include "consumer.cuh"
#include "scheduler.cuh"
#include "splitter.cuh"

#include <algorithm>

namespace gemm {

// Warps' indices. The consumers come first.
enum Role {
  kScheduler = kStrips,
  kLeftCopier = kScheduler + kCopiers,
  kSplitter = kLeftCopier + kCopiers,
  kWarps = kSplitter + kSplitters
};
constexpr int kConsumerRegisters = 200, kOtherRegisters = 56;
static_assert(32 * (kStrips * kConsumerRegisters + (kWarps - kStrips) * kOtherRegisters) <=
                  card::kRegisters,
              "the consumers would wait for ever for registers that nobody gives up");

template <class Job>
__global__ void __launch_bounds__(32 * kWarps, 1) kernel(const __grid_constant__ Job job) {
  auto& ring = ptx::shared_memory<Ring>();
  const int warp = hint::uniform_warp();
  if (warp == 0) ring.init();
  ptx::sync_block();
  await_earlier_kernels();

  if (warp < kStrips) {
    ptx::take_registers<kConsumerRegisters>();
    return consume(job, ring, hint::uniform_warp());
  }
  ptx::give_up_registers<kOtherRegisters>();
  if (warp == kScheduler) {
    schedule(job, ring);
  } else if (warp < kLeftCopier) {
    RightCopier copier{{ring}, warp - kScheduler};
    ring.for_each_task(
        [&](const Task& task) { copy_right(job, task, copier, [&](int) { copier.acquire(); }); });
  } else if (warp < kSplitter) {
    LeftCopier copier{{ring}, warp - kLeftCopier};
    ring.for_each_task([&](const Task& task) { job.copy_left(task, copier); });
  } else {
    split_right_side(job, ring, warp - kSplitter);
  }
}

template <class Job>
void launch(const DependentLauncher& device, const Job& job) {
  const int blocks = std::min(job.tasks(), device.multiprocessors());
  device.launch<kernel<Job>, Ring>(blocks, 32 * kWarps, job);
}

}  // namespace gemm
