// Stores along whole lines, from squares in shared memory.
//
// A store by squares writes 64 bytes of each line. Unless those are two whole sectors, most sectors
// are written in parts, which is slow.
#pragma once
#include "sums.cuh"
#include "triangle.cuh"

namespace f64 {

// Fills the window. entry(i, j, row, column) is that entry of its square (i, j).
template <int Warps, bool Once = false, class Entry>
__device__ __forceinline__ void store_by_lines(const Window& to, int warp, Entry entry) {
  const auto store_rows = [&](const Window& lines, auto entry) {
    const int lane = hint::fresh_lane();
#pragma unroll 1
    for (int i = warp; i * kSide < lines.rows; i += Warps)
#pragma unroll 1
      for (int index = lane; index - lane < lines.columns; index += 32) {
        const int count = index < lines.columns ? lines.rows - i * kSide : 0;
        const unsigned j = min(index, lines.columns - 1) / unsigned(kSide);
        double entries[kSide], *next = lines.at(i * kSide, index);
#pragma unroll
        for (int k = 0; k < kSide; ++k) entries[k] = entry(i, j, k, lane % kSide);
#pragma unroll
        for (int k = 0; k < kSide; ++k, next = hint::settled(next + lines.down))
          ptx::st_if<Once>(k < count, next, entries[k]);
      }
  };
  if (to.by_rows) return store_rows(to, entry);
  store_rows(to.transposed(),
             [&](int j, int i, int column, int row) { return entry(i, j, row, column); });
}

// A thread block's sums in shared memory, as entries for store_by_lines.
template <int Warps, int Strips, int Squares>
class Staged {
 public:
  static constexpr int kRows = Strips * Warps * kBlock;
  using Room = SharedSquare[kRows / kSide][Squares];

  // No thread may still be using the memory. A barrier ends it.
  template <class Memory>
  __device__ __forceinline__ Staged(Sums<Strips, Squares>& sums, Memory& memory, int warp)
      : room_(reinterpret_cast<Room&>(memory)) {
    static_assert(sizeof(Memory) >= sizeof(Room));
    const OwnSquares own(room_[2 * warp]);
    sums.for_each([&](int i, int j, const Square& sum) { own[i * Squares + j] = sum; });
    ptx::sync_block();
  }

  __device__ double operator()(int i, int j, int row, int column) const {
    return room_[i][j].entry(row, column);
  }

  static __device__ Window part_of(const Window& all) {
    return all.first_rows(kRows).first_columns(Squares * kSide);
  }

 private:
  Room& room_;
};

// Stores a thread block's sums in the quicker way, which may stage them in that memory.
template <int Warps, int Strips, int Squares, class Memory>
__device__ __forceinline__ void store_tile(Sums<Strips, Squares>& sums, const Window& to,
                                           Memory& memory, int warp) {
  if (to.suits_squares()) return sums.store(to, warp);
  const Staged<Warps, Strips, Squares> staged(sums, memory, warp);
  store_by_lines<Warps>(staged.part_of(to), warp, staged);
}

}  // namespace f64
