// Blocks as FP16 operands, and their products on the tensor cores.
#pragma once
#include "fragment.cuh"

// Word r + 2h holds at[r][2h] and at[r][2h + 1], rounded to FP16.
struct Half {
  uint32_t words[4];

  static __device__ __forceinline__ Half of(const Fragment& block) {
    Half half;
    for (int word = 0; word < 4; ++word) {
      const float* pair = &block.at[word % 2][word / 2 * 2];
      half.words[word] = ptx::cvt_f16x2(pair[0], pair[1]);
    }
    return half;
  }

  __device__ __forceinline__ Fragment widened() const {
    return Fragment::of([&](int r, int c) {
      const float2 pair = ptx::cvt_f32x2(words[r + c / 2 * 2]);
      return c % 2 ? pair.y : pair.x;
    });
  }

  __device__ __forceinline__ Half operator-() const {
    constexpr uint32_t kSigns = 0x80008000;
    return {{words[0] ^ kSigns, words[1] ^ kSigns, words[2] ^ kSigns, words[3] ^ kSigns}};
  }
};

// A block as a sum of halves, each of which keeps 11 more bits.
template <int Parts>
struct Halves {
  static constexpr int kParts = Parts;
  static constexpr bool kIsSplit = Parts == 2;
  Half parts[Parts];
};
using Rounded = Halves<1>;  // The fast rung's operand.
using Split = Halves<2>;    // The other rungs': a high half and a low one.

__device__ __forceinline__ Split split(Fragment block) {
  const Half high = Half::of(block);
  block -= high.widened();
  return {{high, Half::of(block)}};
}

template <class Operand>
__device__ __forceinline__ Operand operand_of(const Fragment& block) {
  if constexpr (Operand::kIsSplit)
    return split(block);
  else
    return {{Half::of(block)}};
}

// An operand in memory. A half takes 512 bytes: word 0 of every lane, then word 1, and so on.
//
//   byte  0                128              256              384
//         word 0           word 1           word 2           word 3
//         at[0][0, 1]      at[1][0, 1]      at[0][2, 3]      at[1][2, 3]
//         lanes 0 .. 31    lanes 0 .. 31    lanes 0 .. 31    lanes 0 .. 31
//
// Each run of 128 bytes is an 8x8 matrix for ldmatrix, with four lanes' words as a row. So neither
// the stores nor the loads meet bank conflicts.
template <class Operand>
struct alignas(16) Packed {
  uint32_t words[Operand::kParts][4][32];

  template <class Visit>
  __device__ __forceinline__ void for_each_word(const Operand& operand, Visit visit) {
    for (int i = 0; i < 4 * Operand::kParts; ++i)
      visit(words[i / 4][i % 4][ptx::lane()], operand.parts[i / 4].words[i % 4]);
  }

  __device__ __forceinline__ void store(const Operand& operand) {
    for_each_word(operand, [](uint32_t& place, uint32_t word) { place = word; });
  }

  // Both loads give the same operand, from shared memory. Each fills the registers in the order
  // that its side of an mma wants, which saves moving them.
  __device__ __forceinline__ Operand left(int lane = ptx::lane()) const {
    return load<1, 2>(lane / 8, lane % 8);
  }
  __device__ __forceinline__ Operand right(int lane = ptx::lane()) const {
    return load<2, 1>(lane / 8 % 2 * 2 + lane / 16, lane % 8);
  }

  // The high half, which on the fast rung is the block as it is returned.
  __device__ Fragment widened() const { return left().parts[0].widened(); }

 private:
  template <int Second, int Third>
  __device__ __forceinline__ Operand load(int word, int row) const {
    Operand operand;
    for (int part = 0; part < Operand::kParts; ++part) {
      auto& to = operand.parts[part].words;
      ptx::ldmatrix_x4(to[0], to[Second], to[Third], to[3], &words[part][word][4 * row]);
    }
    return operand;
  }
};

// sum += x * transpose(y).
__device__ __forceinline__ void gemm_add(Fragment& sum, const Half& x, const Half& y) {
  auto& at = sum.at;
  ptx::mma_m16n8k16(at[0][0], at[0][1], at[1][0], at[1][1], x.words, y.words[0], y.words[2]);
  ptx::mma_m16n8k16(at[0][2], at[0][3], at[1][2], at[1][3], x.words, y.words[1], y.words[3]);
}

// The sum of x[k] * transpose(y[k]), from three of the four products of halves. Tensor cores
// truncate as they add, so the sum starts from zero, takes the small terms first and stays short.
template <int Depth>
__device__ __forceinline__ Fragment product(const Split (&x)[Depth], const Split (&y)[Depth]) {
  Fragment sum = {};
  for (int k = 0; k < Depth; ++k) {
    gemm_add(sum, x[k].parts[1], y[k].parts[0]);
    gemm_add(sum, x[k].parts[0], y[k].parts[1]);
  }
  for (int k = 0; k < Depth; ++k) gemm_add(sum, x[k].parts[0], y[k].parts[0]);
  return sum;
}

// Subtracts the sum of x[k] * transpose(y[k]). Beside FP16's rounding the truncation is small, so
// rounded operands go straight into the block.
template <class Operand, int Depth>
__device__ __forceinline__ void gemm_subtract(Fragment& block, const Operand (&x)[Depth],
                                              const Operand (&y)[Depth]) {
  if constexpr (Operand::kIsSplit) {
    block -= product(x, y);
  } else {
    for (int k = 0; k < Depth; ++k) gemm_add(block, -x[k].parts[0], y[k].parts[0]);
  }
}

template <int Parts>
__device__ __forceinline__ void gemm_subtract(Fragment& block, const Halves<Parts>& x,
                                              const Halves<Parts>& y) {
  gemm_subtract<Halves<Parts>, 1>(block, {x}, {y});
}

// Subtracts x * transpose(x) from a diagonal block.
template <class Operand>
__device__ __forceinline__ void syrk(Fragment& diagonal, const Operand& x) {
  gemm_subtract(diagonal, x, x);
}
