// The root of the library's tile kernel: the accurate rung alone, with LAPACK's conventions.
#include "../common/ladder.cuh"

// common/ladder.cuh says what each means.
namespace traits {
constexpr bool kFastRung = false;
constexpr Rung kTopRung = kAccurate;
constexpr bool kLikeLapack = true;
constexpr bool kEagerRefinement = true;
constexpr bool kShortSums = true;
}  // namespace traits

#include "../potrf/tile/host.cuh"
#include "like_lapack.cuh"
#include "infinite_diagonal.cuh"
#include "in_place.cuh"

static void launch_panel(const Device& device, const PanelPlan& plan, dataflow::Job& job) {
  if (job.input == job.output) dataflow::prepare_in_place(device, job);
  dataflow::launch(device, plan.blocks, job);
}
