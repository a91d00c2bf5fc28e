// The resident family, for n up to 256: one thread block factors one matrix in shared memory.
//
// Each entry of the lower triangle is read once, and each entry of the result is written once,
// as soon as it is known. Loads, arithmetic and stores therefore overlap even in a single wave.
#pragma once
#include "launch.cuh"
#include "triangle.cuh"

namespace resident {

template <int Strips>
struct Shared {
  Triangle<Strips> triangle;
  PivotScratch scratch;
  float scales[Strips * kBlock];
};

// Small matrices need many blocks on a multiprocessor; large ones are better off with registers.
constexpr int blocks_per_multiprocessor(int strips) { return (strips <= 4 ? 32 : 24) / strips; }

template <int Strips, bool Aligned>
__global__ void __launch_bounds__(32 * Strips, blocks_per_multiprocessor(Strips))
    kernel(const float* input, float* output, int n) {
  auto& shared = ptx::shared_memory<Shared<Strips>>();
  const int64_t start = int64_t(blockIdx.x) * n * n;
  const Matrix<Aligned> matrix{input + start, input + start, output + start, n, n};
  const int lane = ptx::lane(), strip = ptx::warp(), top = strip * kBlock;

  // Blocks are loaded a step ahead of their turn.
  const float scale = matrix.scale(top + lane % kBlock);
  const auto band = matrix.band(top, 0);
  const Block diagonal = band.load(top);
  Block next = {};
  if (strip > 0) next = band.load(0);
  if (lane < kBlock) shared.scales[top + lane] = scale;
  ptx::sync_block();

  const RowScales rows(shared.scales + top);
  const auto fetch = [&](int k) {
    const Block block = rows.apply(next, shared.scales + k * kBlock);
    if (k + 1 < strip) next = band.load((k + 1) * kBlock);
    return block;
  };
  const auto emit = [&](int k, const Block& block) { band.store(k * kBlock, rows.undo(block)); };
  emit(strip, factor_strip(shared.triangle, shared.scratch, strip, ceil_div(n, kBlock),
                           band.pad(rows.apply(diagonal, shared.scales + top)), fetch, emit));

  // The strips that finish first have the most zeros to write.
  band.zero(top + kBlock, n);
}

// Launches the first of the listed capacities that holds the matrix.
template <bool Aligned, int Strips, int... Larger>
void launch(const Device& device, const float* input, float* output, int batch, int n) {
  if (n <= Strips * kBlock)
    device.launch<kernel<Strips, Aligned>, Shared<Strips>>(batch, 32 * ceil_div(n, kBlock), input,
                                                           output, n);
  else if constexpr (sizeof...(Larger) > 0)
    launch<Aligned, Larger...>(device, input, output, batch, n);
  else
    throw std::invalid_argument("the resident engine serves n up to " +
                                std::to_string(Strips * kBlock) + ", not " + std::to_string(n));
}

}  // namespace resident
