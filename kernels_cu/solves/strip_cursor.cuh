// A warp's loads and stores along a strip of a matrix, which must have a stride of 1.
//
// Each lane moves runs of four adjacent entries. If those lie along a column, it is the transpose's
// blocks that move, and they are transposed in registers.
#pragma once
#include "../arch/library_only.cuh"
#include "../common/operand.cuh"
#include "matrices.cuh"

#include <type_traits>

struct BlockAccess {
  bool by_columns;
  Matrices moved;   // The matrices, or their transposes.
  bool backwards;   // Whether a run's first entry has its highest address.
  bool aligned;     // Whether each run is one float4.
  int64_t advance;  // From a block to the next in its strip.
  int64_t descent;  // And to the one below it.

  explicit BlockAccess(const Matrices& matrices)
      : by_columns(std::abs(matrices.columns.stride) != 1 && matrices.columns.size > 1),
        moved(by_columns ? matrices.transposed() : matrices), backwards(moved.columns.stride == -1),
        advance(kBlock * matrices.columns.stride), descent(kBlock * matrices.rows.stride) {
    if (std::abs(moved.columns.stride) != 1 && moved.columns.size > 1)
      throw std::invalid_argument("a matrix must have a stride of 1");
    int64_t steps = uintptr_t(moved.data) / sizeof(float) + backwards | moved.columns.size;
    for (const int64_t stride : moved.batch_strides) steps |= stride;
    aligned = (steps | (moved.rows.size > 1 ? moved.rows.stride : 0)) % 4 == 0;
  }
};

// With each lane's runs backwards.
__device__ __forceinline__ Fragment reversed(const Fragment& block) {
  return Fragment::of([&](int r, int c) { return block.at[r][3 - c]; });
}

// Calls `use` with the flag as a type. A branch around each load would make it wait for its data.
template <class Use>
__device__ __forceinline__ void with_alignment(bool aligned, Use use) {
  aligned ? use(std::true_type{}) : use(std::false_type{});
}

// Each load or store moves it on by a block. What lies outside the matrix reads as zero and takes
// no writes.
class StripCursor {
 public:
  // At the block whose first entry is (top, left), in the matrix that starts at `data`.
  __device__ __forceinline__ StripCursor(const BlockAccess& access, float* data, int top, int left)
      : access_(access) {
    const int lane = hint::fresh_lane();
    const int row = (access.by_columns ? left : top) + Fragment::row(0, lane);
    const int column = (access.by_columns ? top : left) + Fragment::column(lane);
    run_ = data + row * access.moved.rows.stride + (access.backwards ? -column - 3 : column);
    rows_ = access.moved.rows.size - row, columns_ = access.moved.columns.size - column;
  }

  // Only asks for the block. arranged() waits for it.
  template <bool Aligned>
  __device__ __forceinline__ Fragment load(std::bool_constant<Aligned>) {
    Fragment block = {};
    visit<Aligned>([&](int r, const float4& quad) { block.set_quad(r, ptx::ld_l2_128b(&quad)); },
                   [&](int r, int i, float entry) { block.at[r][i] = entry; });
    return block;
  }

  __device__ __forceinline__ Fragment arranged(Fragment block) const {
    block = in_order(block);
    return access_.by_columns ? transposed(block) : block;
  }

  __device__ __forceinline__ void store(Fragment block) {
    block = in_order(access_.by_columns ? transposed(block) : block);
    with_alignment(access_.aligned, [&](auto aligned) {
      visit<aligned.value>([&](int r, float4& quad) { quad = block.quad(r); },
                           [&](int r, int i, float& entry) { entry = block.at[r][i]; });
    });
  }

 private:
  // Between a Fragment's order and memory's.
  __device__ __forceinline__ Fragment in_order(const Fragment& block) const {
    const Fragment other = reversed(block);
    return Fragment::of(
        [&](int r, int c) { return access_.backwards ? other.at[r][c] : block.at[r][c]; });
  }

  template <bool Aligned, class Quad, class Entry>
  __device__ __forceinline__ void visit(Quad quad, Entry entry) {
    for (int r = 0; r < 2; ++r) {
      float* run = run_ + 2 * r * access_.moved.rows.stride;
      const int inside = 2 * r < rows_ ? columns_ : 0;
      if (Aligned && inside > 0) quad(r, *reinterpret_cast<float4*>(run));
      for (int i = 0; !Aligned && i < 4; ++i)
        if ((access_.backwards ? 3 - i : i) < inside) entry(r, i, run[i]);
    }
    run_ += access_.advance;
    rows_ -= access_.by_columns ? kBlock : 0, columns_ -= access_.by_columns ? 0 : kBlock;
  }

  const BlockAccess& access_;
  float* run_;          // The lowest address of this lane's first.
  int rows_, columns_;  // What the matrix has left from there.
};

// One matrix of a batch.
class Matrix {
 public:
  __device__ __forceinline__ Matrix(const BlockAccess& access, const Batch& batch, unsigned index)
      : access_(access), data_(access.moved.entry(batch, index, 0, 0)) {}

  __device__ bool is_aligned() const { return access_.aligned; }
  __device__ StripCursor at(int top, int left) const { return {access_, data_, top, left}; }

 private:
  const BlockAccess& access_;
  float* data_;
};
