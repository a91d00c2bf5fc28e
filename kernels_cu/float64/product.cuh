// The products of the tile kernels: sums += left * transpose(right), by four warps.
//
// `right` has 64 rows, and `left` has 64 for each of a warp's strips. Both pass through shared
// memory in slices of 16 columns. There a 16x16 block keeps the order that it has in global memory,
// so that any strides move by whole lines, and only the readers' offsets differ.
#pragma once
#include "sums.cuh"

namespace f64 {

constexpr int kWarps = kTile / kBlock, kThreads = 32 * kWarps, kSlice = kBlock;

struct SharedBlock {
  alignas(16) double entries[kBlock * kBlock];

  // In bytes. With this swizzle, mma's operands meet no bank conflict in either order. The places
  // of two steps combine by exclusive or.
  static __device__ int place(int line, int index) {
    return sizeof(double) * (line * kBlock + (index ^ line % 4 * 4));
  }
  __device__ double& at(int place) { return *(double*)((char*)entries + place); }
};

// The four lines of each block that a warp copies: `first`, and those at steps of `step` after it.
struct Lines {
  int first, step;
  bool paired;  // Whether they are made of whole double2.

  // With an odd stride, every second line still starts at a multiple of 16 bytes. The even warps
  // take those. The operand has `height` rows, and ends before column `end`.
  static __device__ __forceinline__ Lines alternate(const Window& of, int height, int end,
                                                    int warp) {
    const int64_t along = of.by_rows ? of.right : of.down, across = of.by_rows ? of.down : of.right;
    const int length = of.by_rows ? min(of.columns, end) : min(of.rows, height);
    const int start = uintptr_t(of.corner) / sizeof(double) + (along < 0) & 1;
    const int first = warp + start & 1;
    const bool is_even = (start + first * across | length) % 2 == 0;
    return {warp / 2 * kSide + first, 2, is_even && std::abs(along) == 1};
  }
};

// One thread's part in moving an operand's slices, and in reading them. A `Unit` is what it copies.
// Single entries come from alternate lines.
template <int Blocks, class Unit>
class Feed {
  static constexpr int kInUnit = sizeof(Unit) / sizeof(double);

 public:
  __device__ __forceinline__ Feed(const Window& window, int first, int end, Lines lines) {
    const int lane = hint::fresh_lane(), entry = lane * kInUnit;
    const int line = lines.first + entry / kBlock * lines.step, index = entry % kBlock;
    next_ = window;
    next_.columns = min(window.columns, end);
    next_ = window.by_rows ? next_.from(line, first + index) : next_.from(index, first + line);
    // A pair that runs backwards lands with its entries swapped, so single entries must too.
    const int swapped = (window.by_rows ? window.right : window.down) < 0;
    if (kInUnit == 2) next_.corner -= swapped;
    to_ = SharedBlock::place(line, kInUnit == 2 ? index : index ^ swapped);
    first_ = place(own_row(lane), lane % 4) ^ SharedBlock::place(0, swapped);
  }

  // Starts the next slice's copy. Past the end, zeros land.
  __device__ __forceinline__ void request(SharedBlock* blocks) {
#pragma unroll
    for (int line = 0; line < kSide; line += 4 * kInUnit) {
      const Window own = next_.by_rows ? next_.from(line, 0) : next_.from(0, line);
      const int rows = own.columns > 0 ? own.rows : 0, to = to_ ^ SharedBlock::place(line, 0);
      double* from = own.corner;
#pragma unroll
      for (int b = 0; b < Blocks; ++b, from = hint::settled(from + kBlock * own.down))
        ptx::cp_async_or_zero(b * kBlock < rows, (Unit*)&blocks[b].at(to), (const Unit*)from);
    }
    next_ = next_.from(0, kSlice);
  }

  // Square (i, k) of a block, with columns lane % 4 and 4 more. Both operands agree on that.
  //
  // The block lies `offset` bytes after that one. Added first, it keeps the compiler from holding
  // each place in a register.
  __device__ __forceinline__ Square read(SharedBlock& block, int offset, int i, int k) const {
    const int own = first_ + offset ^ place(i * kSide, k * kSide);
    return {block.at(own), block.at(own ^ place(0, 4))};
  }

 private:
  __device__ int place(int row, int column) const {
    return next_.by_rows ? SharedBlock::place(row, column) : SharedBlock::place(column, row);
  }

  Window next_;
  int to_, first_;
};

template <int Strips>
struct Stage {
  SharedBlock left[Strips * kWarps], right[kWarps];
};

// Takes all of an operand's entries.
struct Unmasked {
  __device__ Square operator()(Square square, int, int) const { return square; }
};

// Each half of a slice is read while the last is multiplied, so the barrier lies between the two.
template <class Unit, int Strips, int Stages, int Room, class Mask>
__device__ __forceinline__ void multiply_by(Sums<Strips>& sums, Stage<Room> (&stages)[Stages],
                                            const Window& left, const Window& right, int first,
                                            int end, int warp, Lines left_lines, Lines right_lines,
                                            Mask left_mask, Mask right_mask) {
  Feed<Strips * kWarps, Unit> lefts(left, first, end, left_lines);
  Feed<kWarps, Unit> rights(right, first, end, right_lines);
  int slot = 0;
  const auto request = [&] {
    lefts.request(stages[slot].left), rights.request(stages[slot].right);
    ptx::cp_async_commit();
    slot = slot + 1 < Stages ? slot + 1 : 0;
  };
  const bool has_rows = warp * kBlock < left.rows;
#pragma unroll 1
  for (int column = first - Stages * kSlice;; column += kSlice) {
    if (column == first) ptx::cp_async_wait_group<Stages - 1>(), ptx::sync_block();
    if (column >= (has_rows ? first : end)) break;
    if (column >= first) ptx::cp_async_wait_group<Stages - 2>(), ptx::sync_block();
    request();
  }
  if (!has_rows) return;

  Square own[2][2 * Strips], other[kTileSquares];
  const auto read_own = [&](int k) {
    const int offset = slot * sizeof(Stage<Room>) + warp * sizeof(SharedBlock);
#pragma unroll
    for (int i = 0; i < 2 * Strips; ++i)
      own[k][i] = lefts.read(stages[0].left[i / 2 * kWarps], offset, i % 2, k);
  };
  const auto read_other = [&](int j, int k) {
    other[j] = rights.read(stages[0].right[j / 2], slot * sizeof(Stage<Room>), j % 2, k);
  };
  const auto add = [&](int column, int k) {
    read_own(1 - k);
#pragma unroll
    for (int i = 0; i < 2 * Strips; ++i)
      own[k][i] = left_mask(own[k][i], warp * kBlock + sums.row(i) * kSide, column);
#pragma unroll
    for (int j = 0; j < kTileSquares; ++j) {
      const Square masked = right_mask(other[j], j * kSide, column);
#pragma unroll
      for (int i = 0; i < 2 * Strips; i += 2)
        ptx::mma_m16n8k8(sums.at[i][j], sums.at[i + 1][j], own[k][i], own[k][i + 1], masked);
      read_other(j, 1 - k);
    }
  };
  read_own(0);
#pragma unroll
  for (int j = 0; j < kTileSquares; ++j) read_other(j, 0);
#pragma unroll 1
  for (int column = first; column < end; column += kSlice) {
    add(column, 0);
    ptx::cp_async_wait_group<Stages - 2>(), ptx::sync_block();
    request();
    add(column + kSide, 1);
  }
}

// Adds the columns from `first` to `end`. The whole thread block runs it, and has met at its end.
//
// mask(square, row, column) may blank entries of an operand's square, which starts at that place.
template <int Strips, class Stages, class Mask = Unmasked>
__device__ __forceinline__ void multiply(Sums<Strips>& sums, Stages& stages, const Window& left,
                                         const Window& right, int first, int end, int warp,
                                         Mask left_mask = {}, Mask right_mask = {}) {
  Lines lefts = {4 * warp, 1}, rights = lefts;
  bool is_paired = left.paired && right.paired;
  if (!is_paired) {
    lefts = Lines::alternate(left, Strips * kTile, end, warp);
    rights = Lines::alternate(right, kTile, end, warp);
    is_paired = ptx::vote_any(lefts.paired && rights.paired);
  }
  if (is_paired)
    multiply_by<double2>(sums, stages, left, right, first, end, warp, lefts, rights, left_mask,
                         right_mask);
  else
    multiply_by<double>(sums, stages, left, right, first, end, warp, lefts, rights, left_mask,
                        right_mask);
  ptx::cp_async_wait_group<0>(), ptx::sync_block();
}

}  // namespace f64
