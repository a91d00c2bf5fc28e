// A queue in shared memory, from some warps of a block to others.
#pragma once
#include "../ptx/global.cuh"
#include "../ptx/warp.cuh"

template <class Slot, int Slots>
struct Ring {
  Slot slots[Slots];
  ptx::Mbarrier filled[Slots], emptied[Slots];

  __device__ void init(int producers, int consumers) {
    for (int i = 0; i < Slots; ++i) {
      ptx::mbarrier_init(filled[i], producers);
      ptx::mbarrier_init(emptied[i], consumers);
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

    __device__ __forceinline__ void release() {
      ptx::sync_warp();
      if (ptx::lane() == 0) ptx::mbarrier_arrive((Produces ? ring.filled : ring.emptied)[index]);
      if (++index == Slots) index = 0, parity ^= 1;
    }
  };
  using Producer = End<true>;
  using Consumer = End<false>;
};
