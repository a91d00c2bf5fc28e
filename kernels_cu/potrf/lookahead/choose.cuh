// Picks the look-ahead kernel for a size.
#pragma once
#include "pair.cuh"
#include "single.cuh"

namespace lookahead {

// Returns whether either kernel takes the batch. Each pads a matrix to its own size.
inline bool try_launch(const Device& device, const float* input, float* output, int batch, int n) {
  if (!rows_are_aligned(input, output, n)) return false;
  const int strips = ceil_div(n, kBlock);
  if (strips <= single::kStrips)
    single::launch(device, input, output, batch, n);
  else if (strips > pair::kUpper && strips <= pair::kStrips)
    pair::launch(device, input, output, batch, n);
  else
    return false;
  return true;
}

}  // namespace lookahead
