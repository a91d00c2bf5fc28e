// How a diagonal tile's strips wait for column k: for its pivot, which is an event, and its blocks.
#pragma once
#include "../../common/triangle.cuh"
#include "pipeline.cuh"

template <int Strips>
struct StripBarriers : Events<Strips> {
  __device__ void skip(int strip) { this->announce(strip); }
  __device__ void wake_critical() { ptx::bar_arrive<kPivotReady>(2); }
  __device__ auto critical_wait(int, unsigned) { return [] { ptx::bar_sync<kPivotReady>(2); }; }
  __device__ void arrive(int, int warps) { ptx::bar_arrive<kStripSolved>(warps); }
  __device__ void sync(int, int warps, unsigned) { ptx::bar_sync<kStripSolved>(warps); }
};
