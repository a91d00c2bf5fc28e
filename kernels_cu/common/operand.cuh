// Blocks as FP16 operands, and their products on the tensor cores.
#pragma once
#include "fragment.cuh"

// The bits of the FP16 number (1 + quarters / 4) * 2^exponent.
__host__ __device__ constexpr uint32_t half_bits(int exponent, int quarters = 0) {
  return (exponent + 15) << 10 | quarters << 8;
}

// Word r + 2h holds at[r][2h] and at[r][2h + 1], rounded to FP16.
struct Half {
  uint32_t words[4];

  template <auto Convert = ptx::cvt_f16x2>
  static __device__ __forceinline__ Half of(const Fragment& block) {
    Half half;
    for (int word = 0; word < 4; ++word) {
      const float* pair = &block.at[word % 2][word / 2 * 2];
      half.words[word] = Convert(pair[0], pair[1]);
    }
    return half;
  }

  __device__ __forceinline__ Fragment widened() const {
    return Fragment::of([&](int r, int c) {
      const float2 pair = ptx::cvt_f32x2(words[r + c / 2 * 2]);
      return c % 2 ? pair.y : pair.x;
    });
  }

  // Combines each lane's entries four at a time. Returns whether any result is NaN, or at least the
  // FP16 number with these bits.
  template <auto Combine = ptx::max_abs_f16x2>
  __device__ __forceinline__ bool reaches(uint32_t bits) const {
    const uint32_t two = Combine(Combine(words[0], words[1]), Combine(words[2], words[3]));
    return ptx::vote_any((two + (0x8000 - bits) * 0x10001) & 0x80008000);
  }

  __device__ __forceinline__ Half transposed() const {
    using ptx::movmatrix;
    return {{movmatrix(words[0]), movmatrix(words[2]), movmatrix(words[1]), movmatrix(words[3])}};
  }

  __device__ __forceinline__ Half operator-() const {
    constexpr uint32_t kSigns = 0x80008000;
    return {{words[0] ^ kSigns, words[1] ^ kSigns, words[2] ^ kSigns, words[3] ^ kSigns}};
  }
};

// movmatrix moves 16 bits an entry, so the upper and the lower bits travel apart.
__device__ __forceinline__ Fragment transposed(const Fragment& block) {
  constexpr uint32_t kLowerOfBoth = 0x5410, kUpperOfBoth = 0x7632;
  Half lower, upper;
  for (int word = 0; word < 4; ++word) {
    const float* pair = &block.at[word % 2][word / 2 * 2];
    const uint32_t first = __float_as_uint(pair[0]), second = __float_as_uint(pair[1]);
    lower.words[word] = __byte_perm(first, second, kLowerOfBoth);
    upper.words[word] = __byte_perm(first, second, kUpperOfBoth);
  }
  lower = lower.transposed();
  upper = upper.transposed();
  return Fragment::of([&](int r, int c) {
    const int word = r + c / 2 * 2;
    return __uint_as_float(
        __byte_perm(lower.words[word], upper.words[word], c % 2 ? kUpperOfBoth : kLowerOfBoth));
  });
}

// A block as a sum of halves, each of which keeps 11 more bits.
template <int Parts>
struct Halves {
  static constexpr int kParts = Parts;
  static constexpr bool kIsSplit = Parts == 2;
  Half parts[Parts];

  __device__ __forceinline__ Fragment widened() const {
    return kIsSplit ? parts[0].widened() + parts[Parts - 1].widened() : parts[0].widened();
  }
};
using Rounded = Halves<1>;  // The fast rung's operand.
using Split = Halves<2>;    // The other rungs': a high half and a low one.

__device__ __forceinline__ Split split(Fragment block) {
  const Half high = Half::of(block);
  block -= high.widened();
  return {{high, Half::of(block)}};
}

// An operand in memory, as runs of 128 bytes that each hold one word of all 32 lanes:
//
//   rounded   word 0, word 2;                           word 1, word 3
//   split     word 0, word 2, low word 0, low word 2;   word 1, word 3, low word 1, low word 3
//
// A run is an 8x8 matrix for ldmatrix and wgmma, with four lanes' words as a row, so nothing meets
// bank conflicts. In a column of blocks, each eight rows are the same distance from the last.
template <class Operand>
struct alignas(16) Packed {
  uint32_t words[2][Operand::kParts][2][32];

  // To global memory. Each lane writes its share, and a reader may poll for it.
  __device__ __forceinline__ void post(const Operand& operand) {
    for (int i = 0; i < 4 * Operand::kParts; ++i)
      ptx::st_relaxed(&words[i % 2][i / 4][i / 2 % 2][ptx::lane()],
                      operand.parts[i / 4].words[i % 4]);
  }

  // For wgmma: this block and the next three. Adding a step moves it by blocks and by parts.
  __device__ uint64_t descriptor() const { return ptx::wgmma_rows(this, sizeof(words[0])); }
  static __device__ int step(int blocks, int part) {
    return (blocks * sizeof(words) + part * sizeof(words[0][0])) / 16;
  }

  // The rest is for shared memory.
  __device__ __forceinline__ void store(const Operand& operand, int lane = ptx::lane()) {
    for (int part = 0; part < Operand::kParts; ++part)
      ptx::stmatrix_x4<false>(
          operand.parts[part].words, [&](int l) { return row_at(left_row(l), part); }, lane);
  }
  __device__ __forceinline__ void store_transposed(int part, const Half& half) {
    const auto row_of = [&](int lane) { return row_at(right_row(lane), part); };
    ptx::stmatrix_x4<true>(half.words, row_of, ptx::lane());
  }

  // Both loads give the same operand, from shared memory. Each fills the registers in the order
  // that its side of an mma wants, which saves moving them.
  __device__ __forceinline__ Operand left(int lane = ptx::lane()) const {
    return load<1, 2>(left_row(lane));
  }
  __device__ __forceinline__ Operand right(int lane = ptx::lane()) const {
    return load<2, 1>(right_row(lane));
  }

 private:
  static constexpr int kRuns = 2 * Operand::kParts;  // For each eight rows.

  static __device__ int left_row(int lane) {
    return lane / 8 % 2 * kRuns * 8 | lane / 16 * 8 | lane % 8;
  }
  static __device__ int right_row(int lane) {
    return Operand::kIsSplit ? lane / 16 * kRuns * 8 | lane % 16 : lane;
  }
  __device__ uint32_t* row_at(int row, int part) const {
    return &((uint4*)words + 16 * part)[row].x;
  }

  template <int Second, int Third>
  __device__ __forceinline__ Operand load(int row) const {
    Operand operand;
    for (int part = 0; part < Operand::kParts; ++part) {
      auto& to = operand.parts[part].words;
      ptx::ldmatrix_x4(to[0], to[Second], to[Third], to[3], row_at(row, part));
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

// sum + x * transpose(y), rounded to FP16.
__device__ __forceinline__ Half gemm_rounded(Half sum, const Half& x, const Half& y) {
  ptx::mma_m16n8k16_f16(sum.words[0], sum.words[1], x.words, y.words[0], y.words[2]);
  ptx::mma_m16n8k16_f16(sum.words[2], sum.words[3], x.words, y.words[1], y.words[3]);
  return sum;
}

// sum + x * y, entry by entry.
__device__ __forceinline__ Half multiply_add(Half sum, const Half& x, const Half& y) {
  for (int i = 0; i < 4; ++i) sum.words[i] = ptx::fma_f16x2(x.words[i], y.words[i], sum.words[i]);
  return sum;
}

__device__ __forceinline__ Half operator*(const Half& x, const Half& y) {
  return multiply_add({}, x, y);
}

__device__ __forceinline__ Half operator*(const Half& x, float factor) {
  return x * Half::of(Fragment::of([&](int, int) { return factor; }));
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
