// A tile of FP32, on its way in through shared memory and out from the consumers' registers. What
// lies outside the matrix reads as zero and takes no writes.
#pragma once
#include "../../common/global_strip.cuh"
#include "schedule.cuh"

namespace dataflow {

// The part of a matrix from one entry on.
struct Place {
  int64_t offset;  // In the batch.
  int top, left, n;
};

// A section of a tile's rows.
struct InputRows {
  float entries[kSection * kBlock][kTile];

  // Odd rows swap their blocks in pairs, so that neither rows nor blocks meet bank conflicts.
  template <class Unit>
  __device__ Unit& at(int row, int column) {
    return reinterpret_cast<Unit&>(entries[row][column ^ (row & 1) * kBlock]);
  }

  // Starts the copies, by float4 or by float. The matrix's upper triangle may read as zero.
  template <class Unit>
  __device__ __forceinline__ void load(const float* batch, const Place& place) {
    constexpr int kWidth = sizeof(Unit) / sizeof(float);
#pragma unroll 1
    for (int column = ptx::lane() * kWidth; column < kTile; column += 32 * kWidth) {
      const float* from = batch + place.offset + column;
      Unit* to[2] = {&at<Unit>(0, column), &at<Unit>(1, column)};
#pragma unroll 1
      for (int top = 0; top < kSection * kBlock; top += kBlock, from += kBlock * place.n) {
        const int end = min(place.top + top + kBlock, place.n);
        const int rows = place.left + column < end ? end - place.top - top : 0;
#pragma unroll
        for (int i = 0; i < kBlock; ++i)
          ptx::cp_async_or_zero(
              i < rows, to[i % 2] + (top + i / 2 * 2) * (kTile / kWidth),
              reinterpret_cast<const Unit*>(from + uint64_t(unsigned(place.n)) * i));
      }
    }
  }

  // The same places as at()'s, in a form from which the compiler takes constant offsets.
  __device__ __forceinline__ Fragment block(unsigned strip, int k) const {
    const float* first = &entries[strip % kSection * kBlock + Fragment::row(0)][Fragment::column()];
    first += (k & 1 ^ Fragment::row(0) & 1) * kBlock + (k & ~1) * kBlock;
    Fragment block;
    for (int r = 0; r < 2; ++r) block.set_quad(r, *(const float4*)(first + 2 * r * kTile));
    return block;
  }

  // The block on the diagonal, with its lower triangle mirrored into the upper one.
  __device__ __forceinline__ Fragment pivot(unsigned strip) const {
    const Fragment lower = block(strip, strip);
    const float* first = &entries[strip % kSection * kBlock + Fragment::column()][Fragment::row(0)];
    return Fragment::of([&](int r, int c) {
      const float mirrored = (first + (strip ^ c % 2) * kBlock)[c * kTile + 2 * r];
      return Fragment::above_diagonal(r, c) ? mirrored : lower.at[r][c];
    });
  }
};

// A strip of a tile of the output.
template <Fit F>
class OutputStrip {
 public:
  __device__ __forceinline__ OutputStrip(float* batch, const Place& place) : n_(place.n) {
    const int lane = hint::fresh_lane(), rows = place.n - place.top, columns = place.n - place.left;
    const int row = F == kUnaligned ? lane / 4 % 2 : Fragment::row(0, lane);
    const int column = Fragment::column(lane) + (F == kUnaligned ? lane / 8 : 0);
    first_ = batch + place.offset + (row * n_ + column), rows_ = rows - row,
    columns_ = columns - column;
    // As in GlobalStrip::begin, whole sectors go first.
#pragma unroll 1
    for (int i = 0; F == kUnaligned && i < min(rows, kBlock); ++i)
      write_zeros(batch + place.offset + i * n_, min(columns, kTile));
    ptx::sync_warp();
  }

  __device__ __forceinline__ void store(int k, const Fragment& block) const {
    const Fragment moved = GlobalStrip<F>::regrouped(block);
    for (int i = 0; i < (F == kUnaligned ? 8 : 2); ++i) {
      const bool inside = 2 * i < rows_ && k * kBlock < columns_;
      if constexpr (F == kUnaligned)
        ptx::st_cs_if(inside, first_ + 2 * i * n_ + k * kBlock, moved.at[i % 2][i / 2]);
      else
        ptx::st_cs_if(inside, first_ + 2 * i * n_ + k * kBlock, moved.quad(i));
    }
  }

 private:
  float* first_;  // This lane's entry. It has every second row from there on.
  int n_, rows_, columns_;
};

}  // namespace dataflow
