// A circular buffer in shared memory, from some warps of a thread block to others.
//
// Each slot has two mbarriers. Producers wait at its `empty` and arrive at its `full`, and
// consumers do the reverse. Every warp at either end visits every slot, in order.
#pragma once
#include "../../arch/ptx.cuh"

template <class Slot, int Slots, int ProducerWarps, int ConsumerWarps>
struct Pipeline {
  Slot slots[Slots];
  ptx::Mbarrier full[Slots], empty[Slots];

  __device__ void init() {
    for (int i = 0; i < Slots; ++i) {
      ptx::mbarrier_init(full[i], 32 * ProducerWarps);
      ptx::mbarrier_init(empty[i], 32 * ConsumerWarps);
    }
  }

  // One warp's position: acquire() waits for the next slot and release() hands it on.
  template <bool Produces>
  struct End {
    static constexpr int kWarps = Produces ? ProducerWarps : ConsumerWarps;

    Pipeline& pipeline;
    int index = 0;
    int parity = Produces;  // A new barrier counts its phase 1 as over, so slots start out empty.

    __device__ __forceinline__ Slot& acquire() {
      while (!ptx::mbarrier_try_wait((Produces ? pipeline.empty : pipeline.full)[index], parity)) {
      }
      return slot();
    }

    __device__ Slot& slot() const { return pipeline.slots[index]; }

    // Starts a copy into the acquired slot. The consumers get the slot once it has landed.
    template <class T>
    __device__ __forceinline__ void copy(T& to, const T& from) {
      static_assert(sizeof(T) % 16 == 0 && alignof(T) % 16 == 0, "as a bulk copy requires");
      ptx::mbarrier_expect_tx(pipeline.full[index], sizeof(T));
      ptx::cp_async_bulk(&to, &from, sizeof(T), pipeline.full[index]);
    }

    // The same wait, for the copies that this lane has started with ptx::cp_async_or_zero.
    __device__ __forceinline__ void count_own_copies() {
      ptx::cp_async_arrive(pipeline.full[index]);
    }

    // Every lane arrives. That is faster than electing one, and racecheck can follow it.
    __device__ __forceinline__ void release() {
      ptx::mbarrier_arrive((Produces ? pipeline.full : pipeline.empty)[index]);
      if (++index == Slots) index = 0, parity ^= 1;
    }

    // A producer's release. If `wait` is set, it then sees all that the other producers wrote.
    // A named barrier would do too, but racecheck reports the first reads behind one.
    __device__ __forceinline__ void release_and_sync(bool wait) {
      ptx::Mbarrier& full = pipeline.full[index];
      const int phase = !parity;
      release();
      while (wait && !ptx::mbarrier_try_wait(full, phase)) {
      }
    }
  };
  using Producer = End<true>;
  using Consumer = End<false>;
};
