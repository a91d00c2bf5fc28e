// The 16x16 block, from which every kernel is built, and its products on the tensor cores.
//
// A product takes each FP32 operand as the sum of a high and a low FP16 half, and adds three of
// the four partial products. That keeps 22 bits of each operand.
#pragma once
#include "ptx/math.cuh"
#include "ptx/mma.cuh"
#include "ptx/warp.cuh"

constexpr int kBlock = 16;

__host__ __device__ constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
__host__ __device__ constexpr int triangular(int k) { return k * (k + 1) / 2; }

// A block in the registers of one warp: at[r][c] is the entry (row(r), column() + c).
//
// This is mma's own layout with rows and columns renumbered alike, which no product notices.
// The renumbering gives each lane four adjacent columns, and so 16-byte loads and stores.
struct Block {
  float at[2][4];

  static __device__ int row(int r) { return ptx::lane() / 8 * 4 + ptx::lane() / 4 % 2 + 2 * r; }
  static __device__ int column() { return ptx::lane() % 4 * 4; }

  __device__ float4 quad(int r) const { return {at[r][0], at[r][1], at[r][2], at[r][3]}; }
  __device__ void set_quad(int r, float4 q) {
    at[r][0] = q.x, at[r][1] = q.y, at[r][2] = q.z, at[r][3] = q.w;
  }

  // The block whose at[r][c] is entry(r, c).
  template <class Entry>
  static __device__ __forceinline__ Block of(Entry entry) {
    Block block;
#pragma unroll
    for (int i = 0; i < 8; ++i) block.at[i / 4][i % 4] = entry(i / 4, i % 4);
    return block;
  }
};

__device__ __forceinline__ void operator-=(Block& a, const Block& b) {
  a = Block::of([&](int r, int c) { return a.at[r][c] - b.at[r][c]; });
}

__device__ __forceinline__ Block operator*(const Block& a, float factor) {
  return Block::of([&](int r, int c) { return a.at[r][c] * factor; });
}

// A block as an operand. Word r + 2h holds the halves of at[r][2h] and at[r][2h + 1].
struct Split {
  uint32_t high[4], low[4];
};

__device__ __forceinline__ Split split(const Block& block) {
  Split halves;
#pragma unroll
  for (int word = 0; word < 4; ++word) {
    const float* pair = &block.at[word % 2][word / 2 * 2];
    halves.high[word] = ptx::cvt_f16x2(pair[0], pair[1]);
    const float2 rounded = ptx::cvt_f32x2(halves.high[word]);
    halves.low[word] = ptx::cvt_f16x2(pair[0] - rounded.x, pair[1] - rounded.y);
  }
  return halves;
}

// A Split in memory. Word by word it is four 8x8 matrices, which ldmatrix reads without conflicts.
struct alignas(16) Packed {
  uint32_t high[4][32], low[4][32];

  __device__ __forceinline__ void store(const Split& halves) {
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      high[word][ptx::lane()] = halves.high[word];
      low[word][ptx::lane()] = halves.low[word];
    }
  }

  // Both loads give the same Split, from shared memory. Each fills the registers in the order
  // that its side of an mma wants, which saves moving them.
  __device__ __forceinline__ Split left() const { return load<1, 2>(ptx::lane() / 8); }
  __device__ __forceinline__ Split right() const {
    return load<2, 1>(ptx::lane() / 8 % 2 * 2 + ptx::lane() / 16);
  }

 private:
  template <int Second, int Third>
  __device__ __forceinline__ Split load(int word) const {
    Split s;
    const int first = ptx::lane() % 8 * 4;
    ptx::ldmatrix_x4(s.high[0], s.high[Second], s.high[Third], s.high[3], &high[word][first]);
    ptx::ldmatrix_x4(s.low[0], s.low[Second], s.low[Third], s.low[3], &low[word][first]);
    return s;
  }
};

// sum += x * transpose(y), for one half of each.
__device__ __forceinline__ void add_product(Block& sum, const uint32_t (&x)[4],
                                            const uint32_t (&y)[4]) {
  auto& at = sum.at;
  ptx::mma_m16n8k16(at[0][0], at[0][1], at[1][0], at[1][1], x, y[0], y[2]);
  ptx::mma_m16n8k16(at[0][2], at[0][3], at[1][2], at[1][3], x, y[1], y[3]);
}

// The sum of x[k] * transpose(y[k]). Tensor cores truncate as they add, so the sum starts from
// zero, takes the small terms first and stays short; callers go on from there in FP32.
template <int Depth>
__device__ __forceinline__ Block product(const Split (&x)[Depth], const Split (&y)[Depth]) {
  Block sum = {};
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
    add_product(sum, x[k].low, y[k].high);
    add_product(sum, x[k].high, y[k].low);
  }
#pragma unroll
  for (int k = 0; k < Depth; ++k) add_product(sum, x[k].high, y[k].high);
  return sum;
}

__device__ __forceinline__ Block product(const Split& x, const Split& y) {
  return product<1>({x}, {y});
}
