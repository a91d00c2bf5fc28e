// Blocks as pairs of TF32 halves, whose three products are as good as FP32's one.
//
// FP16's halves would be twice as fast, but need a known range. A factor has one, and neither a
// general triangle nor a solution does. TF32 keeps FP32's exponent.
#pragma once
#include "../arch/library_only.cuh"
#include "../arch/tf32.cuh"
#include "../common/fragment.cuh"

enum Tf32Part { kHigh, kLow };

__device__ __forceinline__ uint32_t tf32_part(float entry, int part) {
  const uint32_t high = __float_as_uint(entry) + 0x1000 & 0xffffe000;
  return part == kHigh ? high : __float_as_uint(entry - __uint_as_float(high));
}

// The right side of a product, in shared memory. Each of a lane's entries at[r][c] is in a run of
// its own, which is an 8x4 matrix for ldmatrix and wgmma. Two runs side by side make one step.
struct alignas(128) RightBlock {
  uint32_t words[2][2][4][32];  // By r, part, c and lane.

  __device__ __forceinline__ void store(const Fragment& block) {
    for (int i = 0; i < 4; ++i) {
      uint32_t runs[4];
      for (int c = 0; c < 4; ++c) runs[c] = tf32_part(block.at[i / 2][c], i % 2);
      const auto row_of = [&](int lane) { return &words[i / 2][i % 2][0][0] + 4 * lane; };
      ptx::stmatrix_x4<false>(runs, row_of, ptx::lane());
    }
  }

  __device__ __forceinline__ void load(uint32_t (&runs)[4], int r, int part) const {
    ptx::ldmatrix_x4(runs[0], runs[1], runs[2], runs[3], words[r][part][0] + 4 * ptx::lane());
  }

  // For wgmma: this block and the next seven. Adding an offset picks a part and a step.
  __device__ uint64_t descriptor() const { return ptx::wgmma_rows(this, sizeof(words[0])); }
  static __device__ int offset(int blocks, int part, int step) {
    return (blocks * sizeof(words) + (4 * part + 2 * step) * sizeof(words[0][0][0])) / 16;
  }
};

// The left side of a product, in registers: `Depth` blocks of one strip.
template <int Depth>
struct LeftBlocks {
  uint32_t words[Depth][2][2][4];  // By block, part and step, in the order that an mma wants.
  float undo[2] = {1, 1};

  // Low halves lose bits below 1e-34, so a row that is tiny throughout is scaled up.
  __device__ __forceinline__ explicit LeftBlocks(const Fragment* blocks) {
    constexpr uint32_t kAboveTiny = 0x60000000;  // One of these bits is set from 2^-63 on.
    constexpr float kLift = 0x1p30f;
    float rows[2][4 * Depth];
    uint32_t bits[2] = {};
    for (int r = 0; r < 2; ++r)
      for (int i = 0; i < 4 * Depth; ++i)
        bits[r] |= __float_as_uint(rows[r][i] = blocks[i / 4].at[r][i % 4]) & kAboveTiny;
    // For one block, the branch would cost more registers than it saves time.
    if (Depth == 1 || hint::rarely(ptx::vote_any(!bits[0] || !bits[1])))
      for (int r = 0; r < 2; ++r) {
        const bool is_tiny = !(ptx::vote_ballot(bits[r]) & 0xfu << ptx::lane() / 4 * 4);
        undo[r] = is_tiny ? 1 / kLift : 1;
        for (int i = 0; i < 4 * Depth; ++i) rows[r][i] *= is_tiny ? kLift : 1;
      }
    for (int r = 0; r < 2; ++r)
      for (int i = 0; i < 4 * Depth; ++i)
        for (int part = 0; part < 2; ++part)
          words[i / 4][part][i / 2 % 2][i % 2 * 2 + r] = tf32_part(rows[r][i], part);
  }

  __device__ __forceinline__ void keep() const {
    for (int i = 0; i < 4 * Depth; ++i) hint::keep(words[i / 4][i / 2 % 2][i % 2]);
  }

  // Calls multiply(words, block, the right side's part, step) for each term of a product. Tensor
  // cores truncate as they add, so the small terms go first.
  template <class Multiply>
  __device__ __forceinline__ void for_each_term(Multiply multiply) const {
    for (int i = 0; i < 2 * Depth; ++i) {
      multiply(words[i / 2][kLow][i % 2], i / 2, kHigh, i % 2);
      multiply(words[i / 2][kHigh][i % 2], i / 2, kLow, i % 2);
    }
    for (int i = 0; i < 2 * Depth; ++i) multiply(words[i / 2][kHigh][i % 2], i / 2, kHigh, i % 2);
  }

  // For the same reason, each product starts from zero and joins its sum in FP32.
  __device__ __forceinline__ void subtract(Fragment& sum, const Fragment& product) const {
    sum =
        Fragment::of([&](int r, int c) { return fmaf(-undo[r], product.at[r][c], sum.at[r][c]); });
  }

  // Subtracts this times the transpose of the blocks right[0], right[stride] and so on.
  __device__ __forceinline__ void subtract(Fragment& sum, const RightBlock* right,
                                           int stride = 0) const {
    Fragment product = {};
    for (int h = 0; h < 2; ++h) {
      uint32_t runs[Depth][2][4];
      for (int i = 0; i < 2 * Depth; ++i) right[i / 2 * stride].load(runs[i / 2][i % 2], h, i % 2);
      float *upper = product.at[0] + 2 * h, *lower = product.at[1] + 2 * h;
      for_each_term([&](const uint32_t (&left)[4], int k, int part, int step) {
        const uint32_t* pair = runs[k][part] + 2 * step;
        ptx::mma_m16n8k8(upper[0], upper[1], lower[0], lower[1], left, pair[0], pair[1]);
      });
    }
    subtract(sum, product);
  }
};
