// Blocks as FP16 operands, and their products on the tensor cores.
#pragma once
#include "block.cuh"

// Word r + 2h holds at[r][2h] and at[r][2h + 1], rounded to FP16.
struct Half {
  uint32_t words[4];

  static __device__ __forceinline__ Half of(const Block& block) {
    Half half;
    for (int word = 0; word < 4; ++word) {
      const float* pair = &block.at[word % 2][word / 2 * 2];
      half.words[word] = ptx::cvt_f16x2(pair[0], pair[1]);
    }
    return half;
  }

  __device__ __forceinline__ Block widened() const {
    return Block::of([&](int r, int c) {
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
  Half parts[Parts];
};
using Rounded = Halves<1>;
using Split = Halves<2>;

__device__ __forceinline__ Split split(Block block) {
  const Half high = Half::of(block);
  block -= high.widened();
  return {{high, Half::of(block)}};
}

template <class Operand>
__device__ __forceinline__ Operand operand_of(const Block& block) {
  if constexpr (Operand::kParts == 2)
    return split(block);
  else
    return {{Half::of(block)}};
}

// An operand in memory. Each half is four 8x8 matrices, which ldmatrix reads without conflicts.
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
  __device__ Block widened() const { return left().parts[0].widened(); }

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
__device__ __forceinline__ void add_product(Block& sum, const Half& x, const Half& y) {
  auto& at = sum.at;
  ptx::mma_m16n8k16(at[0][0], at[0][1], at[1][0], at[1][1], x.words, y.words[0], y.words[2]);
  ptx::mma_m16n8k16(at[0][2], at[0][3], at[1][2], at[1][3], x.words, y.words[1], y.words[3]);
}

// The sum of x[k] * transpose(y[k]), from three of the four products of halves. Tensor cores
// truncate as they add, so the sum starts from zero, takes the small terms first and stays short.
template <int Depth>
__device__ __forceinline__ Block product(const Split (&x)[Depth], const Split (&y)[Depth]) {
  Block sum = {};
  for (int k = 0; k < Depth; ++k) {
    add_product(sum, x[k].parts[1], y[k].parts[0]);
    add_product(sum, x[k].parts[0], y[k].parts[1]);
  }
  for (int k = 0; k < Depth; ++k) add_product(sum, x[k].parts[0], y[k].parts[0]);
  return sum;
}

// Subtracts the sum of x[k] * transpose(y[k]). Beside FP16's rounding the truncation is small, so
// rounded operands go straight into the block.
template <class Operand, int Depth>
__device__ __forceinline__ void subtract_product(Block& block, const Operand (&x)[Depth],
                                                 const Operand (&y)[Depth]) {
  if constexpr (Operand::kParts == 2) {
    block -= product(x, y);
  } else {
    for (int k = 0; k < Depth; ++k) add_product(block, -x[k].parts[0], y[k].parts[0]);
  }
}

template <int Parts>
__device__ __forceinline__ void subtract_product(Block& block, const Halves<Parts>& x,
                                                 const Halves<Parts>& y) {
  subtract_product<Halves<Parts>, 1>(block, {x}, {y});
}
