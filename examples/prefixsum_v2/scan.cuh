// An inclusive prefix sum that reads and writes each value once.
//
// A thread block scans one tile in registers, learns the sum of all earlier tiles by look-back,
// adds it, and stores the tile. Each warp holds a run of the tile as rows of 32 vectors, so that
// every access is coalesced:
//
//            lane 0     lane 1          lane 31
//   row 0    0..3       4..7      ...   124..127
//   row 1    128..131   132..135  ...   252..255
#pragma once
#include <cstdint>

#include "look_back.cuh"

constexpr int kRowFloats = 4 * kLanes;

// The sum over the lanes before this one. `total` gets that over the whole warp.
__device__ inline float warp_exclusive_sum(float value, float& total) {
  const int lane = threadIdx.x % kLanes;
#pragma unroll
  for (int step = 1; step < kLanes; step *= 2) {
    const float earlier = __shfl_up_sync(kWholeWarp, value, step);
    if (lane >= step) value += earlier;
  }
  total = __shfl_sync(kWholeWarp, value, kLanes - 1);
  const float before = __shfl_up_sync(kWholeWarp, value, 1);
  return lane == 0 ? 0 : before;
}

__device__ inline float4 plus(float4 v, float x) { return {v.x + x, v.y + x, v.z + x, v.w + x}; }

// For the last tile, and for misaligned tensors.
__device__ inline float4 load_masked(const float* values, int64_t at, int64_t count) {
  const auto one = [&](int i) { return at + i < count ? values[at + i] : 0.f; };
  return {one(0), one(1), one(2), one(3)};
}

__device__ inline void store_masked(float* sums, int64_t at, int64_t count, float4 v) {
  const auto one = [&](int i, float x) {
    if (at + i < count) sums[at + i] = x;
  };
  one(0, v.x), one(1, v.y), one(2, v.z), one(3, v.w);
}

// Starts a copy into L2 that nothing waits for. Cards before Hopper do without.
__device__ inline void prefetch(const float* from, unsigned floats) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(from)),
               "r"(4 * floats));
#endif
}

struct Shared {
  int tile;
  float of_warp[kLanes];  // First each warp's sum, and then that of everything before the warp.
};

// `state` starts as zeros: a ticket counter, and then a status word for each tile.
// `ahead` is how many values further on a tile prefetches: a multiple of 4, or 0 for not at all.
template <int Threads, int Rows>
__global__ void __launch_bounds__(Threads)
    scan_tiles(const float* values, float* sums, int64_t count, int ahead, Status* state) {
  static_assert(Threads % kLanes == 0 && Threads <= kLanes * kLanes, "one warp scans the warps");
  constexpr int kTileFloats = 4 * Threads * Rows;
  __shared__ Shared shared;
  const int lane = threadIdx.x % kLanes, warp = threadIdx.x / kLanes;

  // By ticket, not by blockIdx, so that every earlier tile's thread block is already running.
  if (threadIdx.x == 0) shared.tile = atomicAdd(state, 1);
  __syncthreads();
  const int tile = shared.tile;
  const int64_t start = int64_t{tile} * kTileFloats;
  const int64_t first = start + warp * Rows * kRowFloats + 4 * lane;
  const bool aligned = (uintptr_t(values) | uintptr_t(sums)) % sizeof(float4) == 0;
  const bool whole = aligned && start + kTileFloats <= count;

  // Every load is in flight before the first use. Nothing is read twice, so L2 may evict it first.
  float4 rows[Rows];
  if (whole) {
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      rows[r] = __ldcs(reinterpret_cast<const float4*>(values + first) + r * kLanes);
  } else {
#pragma unroll
    for (int r = 0; r < Rows; ++r) rows[r] = load_masked(values, first + r * kRowFloats, count);
  }

  // A tile waits for the slowest load of all before it. If those hit L2 the wait is short, and
  // DRAM stays busy even while every tile on a multiprocessor is waiting.
  if (ahead > 0 && aligned && lane == 0 && start + ahead + kTileFloats <= count)
    prefetch(values + first + ahead, Rows * kRowFloats);

  float warp_sum = 0;
#pragma unroll
  for (float4& v : rows) {
    v.y += v.x, v.z += v.y, v.w += v.z;
    float row_sum;
    v = plus(v, warp_sum + warp_exclusive_sum(v.w, row_sum));
    warp_sum += row_sum;
  }
  if (lane == 0) shared.of_warp[warp] = warp_sum;
  __syncthreads();

  if (warp == 0) {
    float tile_sum;
    const float own = lane < Threads / kLanes ? shared.of_warp[lane] : 0;
    const float in_tile = warp_exclusive_sum(own, tile_sum);
    shared.of_warp[lane] = look_back(state + 1, tile, tile_sum) + in_tile;
  }
  __syncthreads();

  const float before = shared.of_warp[warp];
  if (whole) {
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      __stcs(reinterpret_cast<float4*>(sums + first) + r * kLanes, plus(rows[r], before));
  } else {
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      store_masked(sums, first + r * kRowFloats, count, plus(rows[r], before));
  }
}
