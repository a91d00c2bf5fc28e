// Picks the resident kernel for a size and a fit.
#pragma once
#include "by_block.cuh"
#include "by_warp.cuh"

namespace resident {

template <int Strips, Fit F>
void launch_one(const Device& device, const float* input, float* output, int batch, int n) {
  if constexpr (Strips * kBlock == by_warp::kLargest)
    by_warp::launch<F>(device, input, output, batch, n);
  else
    by_block::launch<Strips, F>(device, input, output, batch, n);
}

// Launches the first of the listed capacities that holds the matrix.
template <int Strips, int... Larger>
void launch(const Device& device, const float* input, float* output, int batch, int n) {
  constexpr int kCapacity = Strips * kBlock;
  if (n <= kCapacity) {
    const auto chosen = !rows_are_aligned(input, output, n) ? launch_one<Strips, kUnaligned>
                        : n < kCapacity                     ? launch_one<Strips, kAligned>
                                                            : launch_one<Strips, kFull>;
    chosen(device, input, output, batch, n);
  } else if constexpr (sizeof...(Larger) > 0) {
    launch<Larger...>(device, input, output, batch, n);
  } else {
    throw std::invalid_argument("the resident engine serves n up to " + std::to_string(kCapacity) +
                                ", not " + std::to_string(n));
  }
}

}  // namespace resident
