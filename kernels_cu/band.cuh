// Moving blocks between global memory and registers.
//
// A band is sixteen rows of a matrix and of its factor, from some column on. Blocks are named by
// their offset `x` from that column. What lies outside the matrix reads as zero and takes no
// writes. A loaded block must go through regrouped(), which is where the warp waits for it.
#pragma once
#include "block.cuh"
#include "ptx/global.cuh"

// One lane's view of a band. It moves entries of every second row.
struct BandLane {
  const float* source;  // Both point at its first entry.
  float* output;
  int step;           // From one of its rows to the next.
  int rows, columns;  // What the matrix has left, from that entry on.

  __device__ bool holds(int i, int x) const { return 2 * i < rows && x < columns; }
};

// `Aligned` promises that every row starts on a 16-byte boundary.
template <bool Aligned>
struct Band : BandLane {
  static __device__ int first_row() { return Block::row(0); }
  static __device__ int first_column() { return Block::column(); }
  static __device__ __forceinline__ Block regrouped(const Block& block) { return block; }

  __device__ __forceinline__ Block load(int x) const {
    Block block = {};
#pragma unroll
    for (int r = 0; r < 2; ++r)
      if (holds(r, x))
        block.set_quad(r, ptx::ld_cs(reinterpret_cast<const float4*>(source + r * step + x)));
    return block;
  }

  __device__ __forceinline__ void store(int x, const Block& block) const {
#pragma unroll
    for (int r = 0; r < 2; ++r)
      if (holds(r, x)) ptx::st_cs(reinterpret_cast<float4*>(output + r * step + x), block.quad(r));
  }
};

// Entries move one at a time here, and an access costs by the rows that it touches. So lanes
// trade entries until each access covers two whole rows of the block.
template <>
struct Band<false> : BandLane {
  static __device__ int first_row() { return ptx::lane() / 4 % 2; }
  static __device__ int first_column() { return Block::column() + ptx::lane() / 8; }

  // Swaps the index c of at[r][c] with lane / 8. That is its own inverse.
  static __device__ __forceinline__ Block regrouped(Block block) {
#pragma unroll
    for (int bit = 1; bit <= 2; ++bit) {
      const bool upper = ptx::lane() & 8 * bit;
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        float* low = &block.at[pair / 2][pair % 2 * (3 - bit)];
        const float kept = upper ? low[bit] : low[0];
        const float traded = ptx::shfl(upper ? low[0] : low[bit], ptx::lane() ^ 8 * bit);
        low[0] = upper ? traded : kept, low[bit] = upper ? kept : traded;
      }
    }
    return block;
  }

  __device__ __forceinline__ Block load(int x) const {
    return Block::of([&](int r, int c) {
      return holds(2 * c + r, x) ? ptx::ld_cs(source + (2 * c + r) * step + x) : 0.0f;
    });
  }

  __device__ __forceinline__ void store(int x, const Block& block) const {
    const Block by_rows = regrouped(block);
#pragma unroll
    for (int i = 0; i < 8; ++i)
      if (holds(i, x)) ptx::st_cs(output + i * step + x, by_rows.at[i % 2][i / 2]);
  }
};
