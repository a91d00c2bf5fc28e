// A matrix in global memory, and the exact scaling of its blocks.
//
// The kernels factor S A S, where the diagonal matrix S holds the powers of two that bring A's
// diagonal near kUnit squared. Its factor is S L, whose entries suit FP16 whatever A's scale.
#pragma once
#include "band.cuh"

// A scaled row of L has a norm of 1 to 2 times this. It is as large as FP16 allows for scaled
// entries of A, which keeps the low halves of small entries from underflowing.
constexpr int kUnitExponent = 6;
constexpr float kUnit = 1 << kUnitExponent;

__device__ __forceinline__ float scale_for(float diagonal_entry) {
  const int biased = __float_as_uint(diagonal_entry) >> 23 & 0xff;
  const int half_exponent = (biased + 1) / 2 - 64;
  return __uint_as_float((127 + kUnitExponent - half_exponent) << 23);
}

// The scales of a lane's two rows in a strip of blocks.
struct RowScales {
  float scale[2];

  RowScales() = default;
  __device__ explicit RowScales(const float* strip_scales)
      : scale{strip_scales[Block::row(0)], strip_scales[Block::row(1)]} {}

  __device__ float inverse(int r) const {
    return __uint_as_float((2 * 127 << 23) - __float_as_uint(scale[r]));
  }

  // From a block of A to one of S A S. The product of the two scales alone could overflow.
  __device__ __forceinline__ Block apply(const Block& block, const float* column_scales) const {
    const float4 q = *reinterpret_cast<const float4*>(column_scales + Block::column());
    const float column[4] = {q.x, q.y, q.z, q.w};
    return Block::of([&](int r, int c) { return block.at[r][c] * scale[r] * column[c]; });
  }

  // From a block of S L to one of L.
  __device__ __forceinline__ Block undo(const Block& block) const {
    return Block::of([&](int r, int c) { return block.at[r][c] * inverse(r); });
  }
};

// Continues a scaled diagonal block as an identity, past the `rows` that the matrix has left.
template <Fit F = kUnaligned>
__device__ __forceinline__ Block padded(const Block& diagonal, int rows) {
  if (F == kFull) return diagonal;
  return Block::of([&](int r, int c) {
    return Block::row(r) >= rows && Block::on_diagonal(r, c) ? kUnit * kUnit : diagonal.at[r][c];
  });
}

// One matrix and its factor, or a trailing corner of both.
template <Fit F>
struct Matrix {
  const float* input;   // Its diagonal decides the scales.
  const float* source;  // What is factored: the input, less any earlier panels' updates.
  float* output;
  int size, pitch;

  __device__ int64_t offset(int row, int column) const { return int64_t(row) * pitch + column; }

  __device__ float scale(int row) const {
    return scale_for(F == kFull || row < size ? input[offset(row, row)] : 1.0f);
  }

  __device__ __forceinline__ Band<F> band(int top, int left) const {
    const int row = top + Band<F>::first_row(), column = left + Band<F>::first_column();
    const int64_t first = offset(row, column);
    return {{source + first, output + first, 2 * pitch, size - row, size - column}};
  }
};

inline bool rows_are_aligned(const float* input, const float* output, int n) {
  return n % 4 == 0 && (uintptr_t(input) | uintptr_t(output)) % 16 == 0;
}
