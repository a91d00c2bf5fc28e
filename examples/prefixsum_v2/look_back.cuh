// Decoupled look-back (Merrill and Garland, 2016): how a tile learns the sum of all before it.
//
// A tile publishes its own sum, the aggregate, at once. It then adds up its predecessors'
// aggregates, back to the nearest one that has published an inclusive sum, and publishes its own.
//
// It cannot deadlock: a tile waits only for the aggregates of tiles that are already running, and
// those wait for nothing before they publish one.
#pragma once

constexpr int kLanes = 32;
constexpr unsigned kWholeWarp = ~0u;

// A status word is an FP64 sum whose two lowest bits say what kind of sum it is. One store
// publishes both, so no fence is needed. FP32 would add a rounding error for each tile in the
// chain, and the board's tolerance is tight wherever the sum passes through zero.
using Status = unsigned long long;
constexpr Status kEmpty = 0, kAggregate = 1, kInclusive = 2, kKindBits = 3;

__device__ inline Status pack(double sum, Status kind) {
  return (__double_as_longlong(sum) & ~kKindBits) | kind;
}

// One whole warp calls it. Lane i reads the tile that is i + 1 places back, then 32 further back.
__device__ inline double look_back(volatile Status* statuses, int tile, double aggregate) {
  const int lane = threadIdx.x % kLanes;
  if (lane == 0) statuses[tile] = pack(aggregate, kAggregate);

  double before = 0;
  unsigned inclusive = 0;
  for (int other = tile - 1 - lane; inclusive == 0; other -= kLanes) {
    Status status;
    unsigned needed;  // The lanes up to the first inclusive sum, or all if there is none.
    do {
      status = other >= 0 ? statuses[other] : pack(0, kInclusive);
      inclusive = __ballot_sync(kWholeWarp, (status & kKindBits) == kInclusive);
      needed = inclusive ^ (inclusive - 1);
    } while (__ballot_sync(kWholeWarp, (status & kKindBits) == kEmpty) & needed);
    if (needed >> lane & 1) before += __longlong_as_double(status & ~kKindBits);
  }
#pragma unroll
  for (int step = 1; step < kLanes; step *= 2) before += __shfl_xor_sync(kWholeWarp, before, step);

  if (lane == 0) statuses[tile] = pack(before + aggregate, kInclusive);
  return before;
}
