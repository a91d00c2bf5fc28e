// A lower triangle in shared memory, square by square. Above the diagonal it holds anything.
#pragma once
#include "window.cuh"

namespace f64 {

struct SharedSquare {
  double2 pairs[32];

  // With this swizzle, a lane to a row meets no bank conflict, and neither does a whole square.
  static __device__ int place(int row, int index) { return 4 * row + (index ^ row / 2); }
  __device__ double2& pair(int row, int index) { return pairs[place(row, index)]; }
  __device__ double& entry(int row, int column) { return (&pairs->x)[2 * place(row, 0) ^ column]; }

  __device__ __forceinline__ void read_row(int row, double (&to)[kSide]) {
    for (int j = 0; j < kSide; j += 2) to[j] = pair(row, j / 2).x, to[j + 1] = pair(row, j / 2).y;
  }

  __device__ __forceinline__ void write_row(int row, const double (&from)[kSide]) {
    for (int j = 0; j < kSide; j += 2) pair(row, j / 2) = {from[j], from[j + 1]};
  }
};

// One lane's entries of adjacent squares.
struct OwnSquares {
  Square* first;

  __device__ __forceinline__ explicit OwnSquares(SharedSquare* squares) {
    const int lane = hint::fresh_lane();
    first = hint::settled_shared(&squares->pair(own_row(lane), lane % 4));
  }
  __device__ Square& operator[](int i) const { return first[32 * i]; }
  __device__ void operator+=(int count) { first += 32 * count; }
};

// Column by column. Each has a spare square just before the one on the diagonal, and one more
// follows the last.
template <int Squares>
struct Triangle {
  SharedSquare squares[triangular(Squares) + Squares + 1];

  static __device__ constexpr int index(int i, unsigned j) {
    return j * (2 * Squares + 1 - j) / 2 + i + 1;
  }
  static __device__ constexpr int spare(int j) { return index(j, j) - 1; }

  // Starts the copy of its first `size` rows of squares, as one group.
  template <int Warps>
  __device__ __forceinline__ void request(const Window& from, int size, int warp) {
    const OwnSquares own(squares);
    from.with_cursor([&](auto corner) {
#pragma unroll 1
      for (int j = warp; j < size; j += Warps) {
        auto next = corner.moved(j, j);
#pragma unroll 2
        for (int i = j; i < size; ++i, next = next.moved(1, 0)) next.request(own[index(i, j)]);
      }
    });
    ptx::cp_async_commit();
  }
};

}  // namespace f64
