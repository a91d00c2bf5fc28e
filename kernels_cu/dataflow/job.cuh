// The arguments of the tile kernel, and what it keeps in global memory.
#pragma once
#include "../triangle.cuh"
#include "schedule.cuh"

namespace dataflow {

constexpr int kDepth = 2;  // Blocks in one tensor-core sum.

// Half a tile, as operands: the unit that is copied and multiplied.
struct Slice {
  Packed at[kDepth][kStrips];
};
constexpr int kSlices = kStrips / kDepth;

// A finished tile, as later tasks read it.
union Tile {
  Slice slices[kSlices];
  Triangle<kStrips> triangle;  // On the diagonal.

  __device__ Packed& at(int strip, int k) { return slices[k / kDepth].at[k % kDepth][strip]; }
};

// A count in the low half and the launch's epoch in the high half. Epochs only rise, so a value
// from an earlier launch reads as "nothing yet" and no launch has to clear it.
struct Counter {
  uint64_t value;
  char padding[120];  // A cache line each, so that polling one does not slow the next.
};
constexpr uint64_t kEpoch = uint64_t(1) << 32;

// Row-major copies of a wide panel's scaled halves, for the product that updates later panels.
struct History {
  uint16_t* halves;  // [batch][high, low][rows][pitch]; null if nobody will read them.
  float* unscale;    // [batch][rows]: what turns a scaled row back into a row of L.
  int rows, pitch;

  __device__ __forceinline__ void record(int matrix, int top, int left, const Block& block,
                                         const RowScales& scales) const {
    const Split words = split(block);
    const int64_t plane = int64_t(rows) * pitch;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const int64_t row = top + Block::row(r), column = left + Block::column();
      uint16_t* high = halves + 2 * plane * matrix + row * pitch + column;
      *reinterpret_cast<uint2*>(high) = {words.high[r], words.high[r + 2]};
      *reinterpret_cast<uint2*>(high + plane) = {words.low[r], words.low[r + 2]};
      if (column == 0) unscale[matrix * rows + row] = scales.inverse(r);
    }
  }
};

// The arguments of one launch.
struct Job {
  const float* input;
  float* output;
  int n;
  int first;  // The panel's first column. Past 0, the output holds the updated panel.
  Schedule schedule;
  int tasks_per_matrix;
  Tile* tiles;
  Counter* counters;  // The next ticket, then the finished tiles of each tile row.
  History history;

  template <bool Aligned>
  __device__ Matrix<Aligned> matrix(int index) const {
    const int64_t corner = (int64_t(index) * n + first) * n + first;
    return {input + corner, (first > 0 ? output : input) + corner, output + corner, n - first, n};
  }

  __device__ Tile* tile_row(int matrix, int row) const {
    return tiles + int64_t(matrix) * schedule.tiles_before(schedule.rows) +
           schedule.tiles_before(row);
  }

  __device__ Counter* progress(int matrix, int row) const {
    return counters + 1 + matrix * schedule.rows + row;
  }
};

}  // namespace dataflow
