// A queue in shared memory, from some warps of a block to others.
#pragma once
#include "../ptx/all.cuh"

template <class Slot, int Slots>
struct Ring {
  Slot slots[Slots];
  ptx::Mbarrier filled[Slots], emptied[Slots];

  __device__ void init(int producing_warps, int consuming_warps) {
    for (int i = 0; i < Slots; ++i) {
      ptx::mbarrier_init(filled[i], 32 * producing_warps);
      ptx::mbarrier_init(emptied[i], 32 * consuming_warps);
    }
  }

  // One warp's position: acquire() waits for the next slot and release() hands it on.
  template <bool Produces>
  struct End {
    Ring& ring;
    int index = 0;
    int parity = Produces;  // A new barrier counts its phase 1 as over, so slots start out free.

    __device__ __forceinline__ Slot& acquire() {
      while (!ptx::mbarrier_try_wait((Produces ? ring.emptied : ring.filled)[index], parity)) {
      }
      return slot();
    }

    __device__ Slot& slot() const { return ring.slots[index]; }

    // Starts a copy into the acquired slot. The consumers get the slot once it has landed.
    template <class T>
    __device__ __forceinline__ void copy(T& to, const T& from) {
      ptx::mbarrier_expect_tx(ring.filled[index], sizeof(T));
      ptx::cp_async_bulk(&to, &from, sizeof(T), ring.filled[index]);
    }

    // The same wait, for the copies that this lane has started with ptx::cp_async_or_zero.
    __device__ __forceinline__ void count_own_copies() { ptx::cp_async_arrive(ring.filled[index]); }

    // Every lane arrives. That is faster than electing one, and racecheck can follow it.
    __device__ __forceinline__ void release() {
      ptx::mbarrier_arrive((Produces ? ring.filled : ring.emptied)[index]);
      if (++index == Slots) index = 0, parity ^= 1;
    }

    // A producer's release. If `wait` is set, it then sees all that the other producers wrote.
    // A named barrier would do too, but racecheck reports the first reads behind one.
    __device__ __forceinline__ void release_and_meet(bool wait) {
      ptx::Mbarrier& filled = ring.filled[index];
      const int phase = !parity;
      release();
      while (wait && !ptx::mbarrier_try_wait(filled, phase)) {
      }
    }
  };
  using Producer = End<true>;
  using Consumer = End<false>;
};
