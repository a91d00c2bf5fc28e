// The fast rung at n = 512 for large batches: one thread block factors one matrix.
//
// No operand leaves the multiprocessor, so memory sees one read and one write, both in long runs.
// This stands in for the tile kernel's first rung, and marks the failures.
#pragma once
#include "../arch/launch.cuh"
#include "../common/triangle.cuh"
#include "tile/job.cuh"

namespace folded {

// The whole triangle would not fit, but a strip is dead once its pivot is done. Strip s has s
// blocks left of the diagonal. Strip 21 + i has room for its first 21, and runs on over strip i:
//
//   strip 21  [ 0 .. 20 ]
//   strip 22  [ 0 .. 20 ][ 21 ]            which was strip 1
//   strip 23  [ 0 .. 20 ][ 21 22 ]         which was strip 2
//     ...
//   strip 31  [ 0 .. 20 ][ 21 .. 30 ]      which was strip 10
//   strips 11 to 20, each in a place of its own
struct Folded {
  static constexpr int kStrips = 32, kFold = 21, kPairs = kStrips - kFold;
  Packed<Rounded> below_diagonal[triangular(kStrips - 1) - triangular(kPairs - 1)];

  __device__ auto* row(int strip) {
    const int i = strip < kFold ? strip : strip - kFold;
    return below_diagonal + triangular(i - 1) + kFold * min(strip < kFold ? i + 1 : i, kPairs);
  }
};

constexpr int kStrips = Folded::kStrips, kSize = kStrips * kBlock;
static_assert(32 * kStrips <= card::kThreads);
static_assert(Folded::kPairs <= Folded::kFold, "a strip must be dead before it is overwritten");

// The first strips arrive once they have been written out, and the last ones wait for their places.
constexpr int kPlacesFree = kFirstFreeBarrier;

struct Shared {
  Folded triangle;
  PivotScratch scratch[2];
  float scales[kSize];
};
static_assert(sizeof(Shared) == card::kSharedBytes, "there is not a byte to spare");

__global__ void __launch_bounds__(32 * kStrips, 1) kernel(const dataflow::Job job) {
  auto& shared = ptx::shared_memory<Shared>();
  const int64_t start = int64_t(blockIdx.x) * kSize * kSize;
  const int strip = hint::uniform_warp(), top = strip * kBlock;
  const GlobalStrip<kFull> global{{job.input + start, job.output + start, kSize, top}};

  Fragment diagonal = global.load(strip), next = {};
  if (strip > 0) next = global.load<true>(0);
  const float norm = norm_lower_bound(job.input + start, kSize);
  float allowed = job.limits.block_sum * norm;  // NaN once this lane has seen a limit broken.
  for (int i = 0; i < 8; ++i)
    if (Fragment::on_diagonal(i / 4, i % 4) &&
        !(diagonal.at[i / 4][i % 4] <= job.limits.diagonal_entry * norm))
      allowed = NAN;
  write_scales(diagonal, shared.scales + top);
  ptx::sync_block();

  const RowScales rows(shared.scales + top);
  diagonal = rows.apply(diagonal, shared.scales + top);

  // A block's residual is summed a step late, when its strip has left the critical path.
  Residual residual;
  const auto test = [&](int k) {
    const Weights own(shared.scales + top), columns(shared.scales + k * kBlock);
    if (!(residual.largest_sum(own, columns) <= allowed)) allowed = NAN;
  };
  const auto fetch = [&](int k) {
    const Fragment block = rows.apply(next, shared.scales + k * kBlock);
    if (k + 1 < strip) next = global.load<true>(k + 1);
    if (k + 1 == Folded::kFold) ptx::bar_sync<kPlacesFree>(2 * Folded::kPairs);
    if (k > 0) test(k - 1);
    return block;
  };
  const auto emit = [&](int k, const Fragment& unsolved, const Rounded& solved) {
    residual = Residual::of(unsolved, solved, shared.scratch[k % 2].packed().factor_halves());
  };
  const auto [factor, sound] = potrf_strip<true, Rounded>(
      shared.triangle, shared.scratch, strip, kStrips, diagonal, fetch, emit);
  if (strip > 0) test(strip - 1);

  // Whole rows at once: written block by block as they are solved, they take a tenth longer.
#pragma unroll 2
  for (int k = 0; k < strip; ++k)
    global.store(k, rows.undo(shared.triangle.row(strip)[k].left().widened()));
  if (strip < Folded::kPairs) ptx::bar_arrive<kPlacesFree>(2 * Folded::kPairs);
  global.store(strip, rows.undo(factor));
  global.finish();

  if (traits::kTopRung == kFast || (sound && allowed >= 0)) return;
  // Between launches, the counter of tickets holds only the epoch.
  const uint64_t next_rung = job.tickets->drawn.value + dataflow::kRungStep;
  *job.matrix_stamp(blockIdx.x) = *job.failure() = next_rung;
}

// Returns whether the job is one that this kernel can start.
inline bool try_launch(const Device& device, const dataflow::Job& job) {
  if (job.start != kFast || job.n != kSize || !job.aligned) return false;
  device.launch<kernel, Shared>(job.schedule.batch, 32 * kStrips, job);
  return true;
}

}  // namespace folded
