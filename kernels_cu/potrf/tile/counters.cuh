// The words in global memory through which the tile kernel's thread blocks talk.
#pragma once
#include "../../common/ladder.cuh"

namespace dataflow {

struct Counter {
  uint64_t value;
  char padding[120];  // A cache line each, so that polling one does not slow the next.

  // Run by a whole warp. Returns the value, and raises it by 1.
  __device__ __forceinline__ uint64_t draw() {
    return ptx::shfl(ptx::lane() == 0 ? ptx::atom_add(&value, 1) : 0, 0);
  }
};
static_assert(sizeof(Counter) == 128);

// A stamp says how far a tile row has come:
//
//   bit  63              32 31      24 23                 1  0
//       |       epoch      |   rung   |  blocks finished   | b |
//
// The epoch counts launches. Stamps only rise, so an old one reads as "nothing yet" and no launch
// has to clear it. The bit b says that the next column's tile, which is on the diagonal, has been
// blanked for the relay. A rung's `base` is its stamp with no block finished.
constexpr uint64_t kEpoch = uint64_t(1) << 32, kRungStep = 1 << 24;
constexpr int kBlockStep = 2, kBlanked = 1;
static_assert((kLifted + 1) * kRungStep < kEpoch && kBlanked < kBlockStep);

// What one launch counts.
struct Tally {
  Counter retired;          // Tickets whose tasks have ended, or were dropped.
  Counter late_zeros;       // The shares of them that have been drawn.
  Counter passed[kLifted];  // On each rung but the last, the strips of tasks that did not fail.
};

struct Tickets {
  Counter drawn;     // With the epoch in its high half.
  Tally tallies[2];  // Odd and even epochs take turns, and each zeroes the other's.
};

}  // namespace dataflow
