// What the consumers do while the first ticket is drawn: they ask L2 for what the critical path
// reads first. Tickets are not known yet, so a thread block may well fetch for another.
#pragma once
#include "job.cuh"

namespace dataflow {

// For each matrix of the first group, two thread blocks take a row of tiles each. A third takes
// the last row, which the fast rung's limit is summed from by one warp, a few lines at a time.
template <int Threads>
__device__ __forceinline__ void prefetch_first_inputs(const Job& job) {
  constexpr int kLine = 128 / sizeof(float), kTileRows = 2;
  const int matrix = blockIdx.x % job.schedule.group, part = blockIdx.x / job.schedule.group;
  const int thread = threadIdx.x;
  if (job.resume) return;  // It may have nothing to do.
  if (const int row = job.entry_of(part) + thread % kTile; part < kTileRows && row < job.n) {
    const float* entries = job.source() + job.start_of(matrix) + int64_t(row) * job.n;
#pragma unroll 1
    for (int i = job.first + thread / kTile * kLine; i <= row; i += Threads / kTile * kLine)
      ptx::prefetch_l2(entries + i);
  } else if (traits::kFastRung && job.start == kFast && part == kTileRows) {
    const float* entries = job.input + job.start_of(matrix + 1) - job.n;
#pragma unroll 1
    for (int i = thread * kLine; i < job.n; i += Threads * kLine) ptx::prefetch_l2(entries + i);
  }
}

}  // namespace dataflow
