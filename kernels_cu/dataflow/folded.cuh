// The fast rung at n = 512 for large batches: one thread block factors one matrix.
//
// No operand leaves the multiprocessor, so memory sees one read and one write, both in long runs.
// This stands in for the tile kernel's first rung, with the same bits, and marks the failures.
#pragma once
#include "../launch.cuh"
#include "job.cuh"

namespace folded {

// The whole triangle would not fit, but a strip is dead once its pivot is done. So strip kFold + i
// runs on into the place of strip i, which lies just behind it.
struct Folded {
  static constexpr int kStrips = 32, kFold = 21, kPairs = kStrips - kFold;
  Packed<Rounded> below_diagonal[triangular(kStrips - 1) - triangular(kPairs - 1)];

  __device__ auto* row(int strip) {
    const int i = strip < kFold ? strip : strip - kFold;
    return below_diagonal + triangular(i - 1) + kFold * min(strip < kFold ? i + 1 : i, kPairs);
  }
};

constexpr int kStrips = Folded::kStrips, kSize = kStrips * kBlock;
constexpr int kPlacesFree = kFirstFreeBarrier;

struct Shared {
  Folded triangle;
  PivotScratch scratch[2];
  float scales[kSize];
};

__global__ void __launch_bounds__(32 * kStrips, 1) kernel(const dataflow::Job job) {
  auto& shared = ptx::shared_memory<Shared>();
  const int64_t start = int64_t(blockIdx.x) * kSize * kSize;
  const int strip = ptx::warp(), top = strip * kBlock;
  const Band<kFull> band{{job.input + start, job.output + start, kSize, top}};

  Block diagonal = band.load(strip), next = {};
  if (strip > 0) next = band.load<true>(0);
  write_scales(diagonal, shared.scales + top);
  ptx::sync_block();

  const RowScales rows(shared.scales + top);
  diagonal = rows.apply(diagonal, shared.scales + top);
  const auto fetch = [&](int k) {
    const Block block = rows.apply(next, shared.scales + k * kBlock);
    if (k + 1 < strip) next = band.load<true>(k + 1);
    if (k + 1 == Folded::kFold) ptx::bar_sync<kPlacesFree>(2 * Folded::kPairs);
    return block;
  };
  const auto [factor, inverse, sound] = factor_strip<true, Rounded>(
      shared.triangle, shared.scratch, strip, kStrips, diagonal, fetch, [](auto...) {});

  // Whole rows at once: written block by block as they are solved, they take a tenth longer.
#pragma unroll 2
  for (int k = 0; k < strip; ++k) band.store(k, rows.undo(shared.triangle.row(strip)[k].widened()));
  if (strip < Folded::kPairs) ptx::bar_arrive<kPlacesFree>(2 * Folded::kPairs);
  band.store(strip, rows.undo(factor));
  band.finish();

  if (sound || kTopRung == kFast) return;
  // Between launches, the counter of tickets holds only the epoch.
  const uint64_t next_rung = job.tickets->drawn.value + dataflow::kRungStep;
  *job.verdict(blockIdx.x) = job.tickets->folded_failure.value = next_rung;
}

// Returns whether the job is one that this kernel can start.
inline bool try_launch(const Device& device, const dataflow::Job& job) {
  if (job.start != kFast || job.n != kSize || !job.aligned) return false;
  device.launch<kernel, Shared>(job.schedule.batch, 32 * kStrips, job);
  return true;
}

}  // namespace folded
