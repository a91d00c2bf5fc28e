// When each warp of the tile kernel reached each point of a task, for benchmarks/timeline.py.
// It compiles to nothing unless CHOLKIT_TRACE is defined.
#pragma once
#include "../arch/ptx.cuh"

#ifdef CHOLKIT_TRACE
constexpr bool kTraced = true;
#else
constexpr bool kTraced = false;
#endif

// Only a task on the diagonal has the three moments of a pivot.
enum Moment { kBegun, kSummed, kReceived, kPivotBegun, kEliminated, kPivotDone, kEnded, kMoments };

struct TraceRecord {
  uint64_t nanoseconds[kMoments];
  uint64_t block;
};

struct Trace {
  TraceRecord* record = nullptr;

  __device__ __forceinline__ void mark(Moment moment) const {
    if (!kTraced || !record || ptx::lane() > 0) return;
    record->nanoseconds[moment] = ptx::globaltimer();
    if (moment == kBegun) record->block = blockIdx.x;
  }
};
