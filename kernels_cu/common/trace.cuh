// When each warp of the tile kernel reached each point of a task, for benchmarks/timeline.py.
// It compiles to nothing unless CHOLKIT_TRACE is defined.
#pragma once
#include "../arch/ptx.cuh"

#ifdef CHOLKIT_TRACE
constexpr bool kTraced = true;
#else
constexpr bool kTraced = false;
#endif

// kFed is when the last stage came, and kReceived the last pivot. Only a task on the diagonal has
// kPivotBegun, when a strip has one block left to solve, and kPivotDone, when it gives its inverse.
enum Moment {
  kBegun, kLoaded, kFed, kSummed, kReceived, kSolved, kPivotBegun, kPivotDone, kJudged, kEnded,
  kMoments,
};

struct TraceRecord {
  uint64_t nanoseconds[kMoments];
  uint64_t block;
};

struct Trace {
  TraceRecord* record;

  // Every lane stores the same words. A branch that splits the warp would make the kernel spill.
  __device__ __forceinline__ void mark(Moment moment) const {
    if (!kTraced) return;
    record->nanoseconds[moment] = ptx::globaltimer();
    if (moment == kBegun) record->block = blockIdx.x;
  }
};
