// The tile kernel: one persistent launch factors a batch, or one wide panel of it.
//
// Thread blocks draw tasks from a counter. A task is left-looking: it sums its updates in registers
// as their operands appear, solves, and writes each tile once. It waits only for tasks with earlier
// tickets, which running thread blocks hold, so no number of resident ones can deadlock.
//
// Each warp has one role. shared.cuh draws how they are connected.
#pragma once
#include "../../arch/launch.cuh"
#include "diagonal.cuh"
#include "epilogue.cuh"
#include "input_warp.cuh"
#include "operand_producer.cuh"
#include "prefetch.cuh"
#include "scheduler.cuh"
#include "solve.cuh"

namespace dataflow {

// Warps' indices. The consumers come first.
enum Role { kSignalWarp = kConsumerWarps, kOperandProducer, kInputWarp, kScheduler, kWarps };
static_assert(Tasks::Consumer::kWarps == kScheduler - kOperandProducer,
              "a barrier must expect exactly the warps that arrive at it");

// A launch gives each thread an equal share of registers, which may be too few for the consumers.
constexpr int kLaunchRegisters = card::kRegisters / (32 * kWarps) / 8 * 8;
using card::kConsumerRegisters, card::kOtherRegisters;
static_assert(kConsumerWarps % card::kWarpgroup == 0 && kWarps % card::kWarpgroup == 0);
static_assert(kConsumerWarps * kConsumerRegisters + (kWarps - kConsumerWarps) * kOtherRegisters <=
                  kWarps * kLaunchRegisters,
              "the consumers would wait for ever for registers that nobody gives up");

// A release waits for every earlier write to reach L2, so it gets a warp of its own.
__device__ __forceinline__ void raise_stamps(Signals::Consumer signals) {
  while (true) {
    const Signal signal = signals.acquire();
    if (!signal.place) return;
    if (ptx::lane() == 0) ptx::red_max_release(signal.place, signal.stamp);
    signals.release();
  }
}

__global__ void __launch_bounds__(32 * kWarps, 1) kernel(const __grid_constant__ Job job) {
  auto& shared = ptx::shared_memory<Shared>();
  if (threadIdx.x == 32 * kSignalWarp) shared.init();
  if (threadIdx.x < 32 * kConsumerWarps) prefetch_first_inputs<32 * kConsumerWarps>(job);
  ptx::sync_block();

  const int warp = hint::uniform_warp();
  if (warp < kConsumerWarps) {
    ptx::take_registers<kConsumerRegisters>();
    consume(job, shared);
  } else {
    ptx::give_up_registers<kOtherRegisters>();
    if (warp == kInputWarp)
      InputWarp(job, shared).run();
    else if (warp == kScheduler)
      Scheduler(job, shared).run();
    else if (warp == kOperandProducer)
      OperandProducer(job, shared).run();
    else
      raise_stamps({shared.signals});
  }
}

inline void launch(const Device& device, int blocks, const Job& job) {
  device.launch<kernel, Shared>(blocks, 32 * kWarps, job);
}

}  // namespace dataflow
