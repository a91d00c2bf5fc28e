// Picks the resident kernel for a size and a fit.
#pragma once
#include "by_block.cuh"
#include "by_warp.cuh"

namespace resident {

template <int Strips, Fit F>
struct Choice {};

// Calls `use` with the first of the listed capacities that holds the matrix, and its fit.
template <int Strips, int... Larger, class Use>
void choose(int n, bool is_aligned, bool may_be_full, Use use) {
  constexpr int kCapacity = Strips * kBlock;
  if (n > kCapacity) {
    if constexpr (sizeof...(Larger) > 0) return choose<Larger...>(n, is_aligned, may_be_full, use);
    throw std::invalid_argument("the resident engine serves n up to " + std::to_string(kCapacity) +
                                ", not " + std::to_string(n));
  }
  if (!is_aligned)
    use(Choice<Strips, kUnaligned>{});
  else if (n == kCapacity && may_be_full)
    use(Choice<Strips, kFull>{});
  else
    use(Choice<Strips, kAligned>{});
}

template <int Strips, Fit F>
void launch_one(Choice<Strips, F>, const Device& device, const float* input, float* output,
                int batch, int n) {
  if constexpr (Strips * kBlock == by_warp::kLargest)
    by_warp::launch<F>(device, input, output, batch, n);
  else
    by_block::launch<Strips, F>(device, input, output, batch, n);
}

template <int... Capacities>
void launch(const Device& device, const float* input, float* output, int batch, int n) {
  choose<Capacities...>(n, rows_are_aligned(input, output, n), /*may_be_full=*/true,
                        [&](auto choice) { launch_one(choice, device, input, output, batch, n); });
}

}  // namespace resident
