// The slots that a thread block's warps pass round. Each holds a slice of both sides of a product.
//
//   --empty--> left copiers ------------------------full--> consumers --empty-->
//          \-> right copiers --landed--> splitters --/
#pragma once
#include "../tf32_operand.cuh"
#include "square.cuh"

namespace gemm {

// One tile of a result. Its rows are rows of the left side, and its columns rows of the right.
struct alignas(16) Task {
  int matrix, top, left, height, width;
  int first, end;  // The sides' columns. An end of 0 says that no task is left.
  int chain;
};

struct Slot {
  Square left[kSquares];
  union {
    Square landed[kSquares];  // Of the right side. Each is split over its own memory.
    RightBlock right[kDepth][kStrips];
  };
};

// Warps that cannot pass registers on must be fewer, for the consumers to have enough.
#ifdef CHOLKIT_SM80
constexpr int kCopiers = 1;  // Of each side.
#else
constexpr int kCopiers = 2;
#endif
constexpr int kSplitters = 2 * kCopiers;
constexpr int kSlots = 4 * sizeof(Slot) < card::kSharedBytes ? 4 : 2;

// The last is a task's, and the others are a slot's.
enum State { kEmpty, kLanded, kFull, kDrawn, kStates };

struct Ring {
  Slot slots[kSlots];
  Task tasks[kSlots];  // Each takes a slot at least, so no more are under way.
  ptx::Mbarrier barriers[kStates][kSlots];

  // Run by one warp.
  __device__ void init() {
    const int state = ptx::lane() / kSlots;
    const int warps = state == kEmpty   ? kStrips
                      : state == kDrawn ? 1
                                        : kCopiers + (state == kFull) * kSplitters;
    if (state < kStates) ptx::mbarrier_init(barriers[state][ptx::lane() % kSlots], 32 * warps);
  }

  // A new barrier counts its phase 1 as over, so slots start out empty.
  __device__ __forceinline__ void await(State state, unsigned turn) {
    ptx::mbarrier_wait(barriers[state][turn % kSlots], (turn / kSlots + (state == kEmpty)) % 2);
  }

  template <class Run>
  __device__ __forceinline__ void for_each_task(Run run) {
    for (unsigned round = 0;; ++round) {
      await(kDrawn, round);
      const Task task = tasks[round % kSlots];
      if (task.end == 0) return;
      run(task);
    }
  }
};

// A warp's position in the ring. It visits every slot, and takes it from one state to the next.
template <State From, State To>
struct Station {
  Ring& ring;
  unsigned turn = 0;

  __device__ Slot& slot() const { return ring.slots[turn % kSlots]; }

  __device__ __forceinline__ Slot& acquire(int ahead = 0) const {
    ring.await(From, turn + ahead);
    return ring.slots[(turn + ahead) % kSlots];
  }

  // A copier's takes effect once its copies have landed.
  __device__ __forceinline__ void release() {
    ptx::Mbarrier& barrier = ring.barriers[To][turn++ % kSlots];
    if (From == kEmpty) ptx::cp_async_arrive(barrier);
    ptx::mbarrier_arrive(barrier);
  }
};

}  // namespace gemm
