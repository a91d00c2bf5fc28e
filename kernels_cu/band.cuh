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
      ptx::st_cs_if(F == kFull || holds(r, written), output + r * step + written, block.quad(r));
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
  // Bit i is for the lane's row i: whether its entries lie past the boundary, and so wait.
  unsigned waits = rows_that_wait();
  Block waiting = {};

  static __device__ int first_row() { return ptx::lane_afresh() / 4 % 2; }
  static __device__ int first_column() {
    const int lane = ptx::lane_afresh();
    return lane % 4 * 4 + lane / 8;
  }

  // Swaps the index c of at[r][c] with lane / 8. That is its own inverse.
  static __device__ __forceinline__ Block regrouped(Block block) {
    const int lane = ptx::lane_afresh();
#pragma unroll
    for (int bit = 1; bit <= 2; ++bit) {
      const bool upper = lane & 8 * bit;
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        float* low = &block.at[pair / 2][pair % 2 * (3 - bit)];
        const float kept = upper ? low[bit] : low[0];
        const float traded = ptx::shfl(upper ? low[0] : low[bit], lane ^ 8 * bit);
        low[0] = upper ? traded : kept, low[bit] = upper ? kept : traded;
      }
    }
    return block;
  }

  __device__ __forceinline__ Block load(int x) const {
    return Block::of([&](int r, int c) {
      return holds(2 * c + r, x) ? (source + (2 * c + r) * step)[x] : 0.0f;
    });
  }

  __device__ __forceinline__ void append(const Block& block) { write(regrouped(block), false); }

  __device__ __forceinline__ void finish(int width) {
    const int whole = min(width, columns + first_column()) - kBlock;
#pragma unroll 1
    while (written < width + kBlock) {
      write(Block{}, written >= width);
      if (written <= whole) zero_by_quads(whole);
    }
  }

 private:
  // How far `entry` lies past a 64-byte boundary.
  static __device__ int overhang(const float* entry) {
    return unsigned(uintptr_t(entry)) / sizeof(float) % kBlock;
  }

  __device__ __forceinline__ unsigned rows_that_wait() const {
    const int column = first_column();
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) bits |= (overhang(output + i * step) < column) << i;
    return bits;
  }

  __device__ __forceinline__ void write(const Block& by_rows, bool only_waiting) {
    const bool now = !only_waiting && written < columns;
    const bool before = written > 0 && written - kBlock < columns;
    const unsigned inside = (1u << min(max(rows + 1, 0) / 2, 8)) - 1;
    const unsigned wanted = inside & ((now ? ~waits : 0) | (before ? waits : 0));
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const bool late = waits & 1 << i;
      ptx::st_cs_if(wanted & 1 << i, output + (i * step - (late ? kBlock : 0)) + written,
                    late ? waiting.at[i % 2][i / 2] : by_rows.at[i % 2][i / 2]);
    }
    waiting = by_rows, written += kBlock;
  }

  // What write() would do with zeros on both sides, up to the block at `last`, in wider stores.
  __device__ __forceinline__ void zero_by_quads(int last) {
    const int blocks = (last - written) / kBlock + 1;
#pragma unroll 1
    for (int i = ptx::lane_afresh() / 8; i < 8; i += 4) {
      float* row = output + (i * step - first_column());
      float* to = row + (written + Block::column() - overhang(row));
#pragma unroll 1
      for (int k = 0; k < blocks; ++k) ptx::st_cs_if(2 * i < rows, to + k * kBlock, float4{});
    }
    written += blocks * kBlock;
  }
};
