// A tile of FP32 in shared memory, between the consumers' registers and global memory.
//
// The consumers take their input and leave their results only in these. So they never wait for
// global memory, and know nothing of a matrix's alignment.
#pragma once
#include "../../common/zeros.cuh"
#include "schedule.cuh"

namespace dataflow {

// Where a tile lies in its matrix.
struct TilePlace {
  int64_t offset;  // Of its first entry, in the batch.
  int top, left;
  int n;
};

// Entries move in a `Unit`: a float4 if every row starts on a 16-byte boundary, or else a float.
// Sixteen lanes share a row.
struct alignas(128) FloatTile {
  static_assert(kTile == 16 * 4, "sixteen lanes move a row as one float4 each");
  float entries[kTile][kTile];

  // Odd rows swap their blocks in pairs, so that neither rows nor blocks meet bank conflicts.
  template <class Unit>
  __device__ Unit& at(int row, int column) {
    return reinterpret_cast<Unit&>(entries[row][column ^ row % 2 * kBlock]);
  }

  // A lane's view of one strip's blocks.
  struct Strip {
    FloatTile& tile;
    int row, column;

    __device__ float4& quad(int k, int r) const {
      return tile.at<float4>(row + 2 * r, k * kBlock + column);
    }
    __device__ __forceinline__ Fragment load(int k) const {
      Fragment block;
      for (int r = 0; r < 2; ++r) block.set_quad(r, quad(k, r));
      return block;
    }
    __device__ __forceinline__ void store(int k, const Fragment& block) const {
      for (int r = 0; r < 2; ++r) quad(k, r) = block.quad(r);
    }
  };

  __device__ Strip strip(int index) {
    const int lane = hint::fresh_lane();
    return {*this, index * kBlock + Fragment::row(0, lane), Fragment::column(lane)};
  }

  // Starts to copy a tile in. What is outside the matrix's lower triangle may read as zero.
  template <class Unit>
  __device__ __forceinline__ void load(const float* batch, const TilePlace& place) {
    const int rows = place.n - place.top, above = place.top - place.left;
    const float* from = batch + place.offset + ptx::lane() / 16 * place.n;
#pragma unroll 8
    for (int row = ptx::lane() / 16; row < kTile; row += 2, from += 2 * place.n)
      for_each_unit<Unit>([&](int column) {
        ptx::cp_async_or_zero(row < rows && column <= row + above, &at<Unit>(row, column),
                              reinterpret_cast<const Unit*>(from + column));
      });
  }

  // Writes `Rows` rows from `first` on, each times its entry of `unscale`.
  template <class Unit, int Rows>
  __device__ __forceinline__ void store(float* batch, const TilePlace& place, int first,
                                        const float* unscale) {
    const int rows = place.n - place.top, columns = place.n - place.left;
#pragma unroll 4
    for (int pair = 0; pair < Rows; pair += 2) {
      const int row = first + pair + ptx::lane() / 16;
      float* to = batch + place.offset + row * place.n;
      // Part of a sector is slow to write, so the lanes start at the row's first whole one.
      const int skipped = sizeof(Unit) == sizeof(float) ? entries_to_boundary(to, 32) : 0;
      for_each_unit<Unit>([&](int unit) {
        const int column = (unit + skipped) & (kTile - 1);
        ptx::st_cs_if(row < rows && column < columns, to + column,
                      at<Unit>(row, column) * unscale[row]);
      });
    }
  }

 private:
  template <class Unit, class Visit>
  static __device__ __forceinline__ void for_each_unit(Visit visit) {
    constexpr int kWidth = sizeof(Unit) / sizeof(float);
    for (int first = 0; first < kTile; first += 16 * kWidth)
      visit(first + ptx::lane() % 16 * kWidth);
  }
};

}  // namespace dataflow
