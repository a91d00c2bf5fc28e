// A slice is 32 columns of a tile, which has 128 rows. It is copied to shared memory as four
// squares, in the order in which it lies in global memory. Reading a block puts that right.
#pragma once
#include "../strip_cursor.cuh"

namespace hint {

// The same value. The compiler cannot work it out again in a loop, or hoist what follows from it.
__device__ __forceinline__ int opaque(int value) { return ptx::shfl(value, ptx::lane()); }

}  // namespace hint

namespace gemm {

constexpr int kStrips = 8, kTile = kStrips * kBlock;
constexpr int kDepth = 2, kSlice = kDepth * kBlock, kSquares = kTile / kSlice;

// A line is a run of adjacent entries, which is a row or a column.
struct alignas(128) Square {
  float entries[kSlice * kSlice];

  // The halves of some lines change places, so that neither way of reading meets bank conflicts.
  static __device__ bool is_swapped(int line) { return (line ^ line / 8) % 2; }
  static __device__ int place(int line, int entry) {
    return line * kSlice + (entry ^ is_swapped(line) * kBlock);
  }
};

enum Form { kRows, kReversedRows, kColumns };

// Reads blocks from the squares of one matrix, from their row `top` on.
template <Form F>
class Reader {
 public:
  __device__ __forceinline__ Reader(const BlockAccess& access, int top) {
    const int row = top + Fragment::row(F == kColumns && is_odd()), column = Fragment::column();
    const int place = F == kColumns ? Square::place(column, row ^ (access.backwards ? 3 : 0))
                                    : Square::place(row, column);
    first_ = hint::opaque(place);
  }

  __device__ __forceinline__ Fragment block(const Square& square, int down, int left) const {
    return arranged(load(square, down, left));
  }

  // Only asks for the block. arranged() waits for it.
  __device__ __forceinline__ Fragment load(const Square& square, int down, int left) const {
    Fragment block;
    for (int r = 0; r < 2; ++r)
      if (F == kColumns)
        for (int c = 0; c < 4; ++c)
          block.at[r][c] =
              square.entries[(first_ ^ down ^ 2 * r ^ c % 2 * kBlock) + (left + c) * kSlice];
      else
        block.set_quad(r, (const float4&)square.entries[(first_ ^ left) + (down + 2 * r) * kSlice]);
    return block;
  }

  // By columns, odd lanes have read their second row first, which spreads a load over all banks.
  static __device__ __forceinline__ Fragment arranged(const Fragment& block) {
    if (F == kColumns)
      return Fragment::of(
          [&](int r, int c) { return is_odd() ? block.at[1 - r][c] : block.at[r][c]; });
    return F == kReversedRows ? reversed(block) : block;
  }

 private:
  static __device__ bool is_odd() { return ptx::lane() % 2; }

  int first_;
};

// Calls `use` with the matrix's Reader. The warps are short of issue slots, so each form gets loops
// of its own.
template <class Use>
__device__ __forceinline__ void with_reader(const BlockAccess& access, int top, Use use) {
  if (access.by_columns)
    use(Reader<kColumns>(access, top));
  else if (access.backwards)
    use(Reader<kReversedRows>(access, top));
  else
    use(Reader<kRows>(access, top));
}

}  // namespace gemm
