// The root of the leaderboard's module: every rung, and row-major factors with no `info`.
#include "api.h"
#include "common/ladder.cuh"

// Only for timing the ladder. With a lower one, factors can be wrong.
#ifndef CHOLKIT_TOP_RUNG
#define CHOLKIT_TOP_RUNG kLifted
#endif

// common/ladder.cuh says what each means.
namespace traits {
constexpr bool kFastRung = true;
constexpr Rung kTopRung = CHOLKIT_TOP_RUNG;
constexpr bool kLikeLapack = false;
// These two cost up to 0.9% from n = 1024 to 8192 on an H100. Here the lifted rung mends the
// failures that they would prevent.
constexpr bool kEagerRefinement = false;
constexpr bool kShortSums = false;
}  // namespace traits

// From the simplest family to the largest, which is the order to read them in.
#include "potrf/resident/choose.cuh"
#include "potrf/lookahead/choose.cuh"
#include "potrf/tile/host.cuh"
#include "potrf/folded.cuh"

constexpr int kMostStrips = 16;

int largest_resident() { return kMostStrips * kBlock; }

void factor_resident(int device, Address queue, Address input, Address output, int batch, int n) {
  resident::launch<2, 4, 8, 12, kMostStrips>(Device(device, queue), reinterpret_cast<float*>(input),
                                             reinterpret_cast<float*>(output), batch, n);
}

void factor_lookahead(int device, Address queue, Address input, Address output, int batch, int n) {
  if (!lookahead::try_launch(Device(device, queue), reinterpret_cast<float*>(input),
                             reinterpret_cast<float*>(output), batch, n))
    factor_resident(device, queue, input, output, batch, n);
}

static void launch_panel(const Device& device, const PanelPlan& plan, dataflow::Job& job) {
  if (plan.folded) job.resume = folded::try_launch(device, job);
  if (!job.resume || job.top > job.start) dataflow::launch(device, plan.blocks, job);
}
