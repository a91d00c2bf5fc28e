// Moving blocks between global memory and registers.
//
// A band is sixteen rows of a matrix and of its factor, from some column on. What lies outside the
// matrix reads as zero and takes no writes. load(x) asks for the block x columns along, and
// regrouped() waits for it. Writes go from left to right: append() for each block, then finish().
#pragma once
#include "block.cuh"
#include "ptx/global.cuh"

// How a matrix fits the kernel that factors it.
enum Fit {
  kUnaligned,
  kAligned,  // Every row starts on a 16-byte boundary.
  kFull,     // That, and no block reaches past the matrix's end.
};

// One lane's view of a band. It moves entries of every second row.
struct BandLane {
  const float* source;  // Both point at its first entry.
  float* output;
  int step;           // From one of its rows to the next.
  int rows, columns;  // What the matrix has left, from that entry on.
  int written = 0;    // The band's columns so far.

  __device__ bool holds(int i, int x) const { return 2 * i < rows && x < columns; }
};

template <Fit F>
struct Band : BandLane {
  static __device__ int first_row() { return Block::row(0); }
  static __device__ int first_column() { return Block::column(); }
  static __device__ __forceinline__ Block regrouped(const Block& block) { return block; }

  __device__ __forceinline__ Block load(int x) const {
    Block block = {};
#pragma unroll
    for (int r = 0; r < 2; ++r)
      if (F == kFull || holds(r, x))
        block.set_quad(r, ptx::ld_cs(reinterpret_cast<const float4*>(source + r * step + x)));
    return block;
  }

  __device__ __forceinline__ void append(const Block& block) {
#pragma unroll
    for (int r = 0; r < 2; ++r)
      if (F == kFull || holds(r, written))
        ptx::st_cs(reinterpret_cast<float4*>(output + r * step + written), block.quad(r));
    written += kBlock;
  }

  // Fills the band with zeros up to `width`.
  __device__ __forceinline__ void finish(int width) {
#pragma unroll 1
    while (written < width) append(Block{});
  }
};

// Entries move one at a time here, and an access costs by the rows that it touches, so lanes trade
// entries until each access covers two rows. Writing part of a sector is slow too, so each row's
// writes are cut at its own 64-byte boundaries, and what lies past one waits for the next block.
template <>
struct Band<kUnaligned> : BandLane {
  Block waiting = {};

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
      return holds(2 * c + r, x) ? source[(2 * c + r) * step + x] : 0.0f;
    });
  }

  __device__ __forceinline__ void append(const Block& block) { write(regrouped(block), false); }

  __device__ __forceinline__ void finish(int width) {
#pragma unroll 1
    while (written < width + kBlock) write(Block{}, written >= width);
  }

 private:
  __device__ __forceinline__ void write(const Block& by_rows, bool only_waiting) {
    const unsigned address = uintptr_t(output) / sizeof(float);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const bool waits = (address + i * step) % kBlock < unsigned(first_column());
      const int x = waits ? written - kBlock : written;
      const float entry = waits ? waiting.at[i % 2][i / 2] : by_rows.at[i % 2][i / 2];
      if (holds(i, x) && (waits ? written > 0 : !only_waiting))
        ptx::st_cs(output + (i * step + x), entry);
    }
    waiting = by_rows, written += kBlock;
  }
};
