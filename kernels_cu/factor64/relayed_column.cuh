// The two tiles of a column that lie on the critical path, as they are relayed, eight columns at a
// time: the diagonal one to the tiles below it, and the first of those to the next diagonal one.
#pragma once
#include "../float64/relay.cuh"
#include "../float64/trsm.cuh"
#include "potrf.cuh"

namespace f64 {

using DiagonalTile = Triangle<kTileSquares>;

struct RelayedColumn {
  RelayedSquare diagonal[triangular(kTileSquares) + kTileSquares];  // With the pivots' inverses.
  RelayedSquare below[kTileSquares][kTileSquares];

  // Run by one warp. It posts column j as invert_square would leave it.
  __device__ __forceinline__ void post_diagonal(DiagonalTile& tile, int j,
                                                SharedSquare& transposed_inverse) {
    const int lane = hint::fresh_lane(), row = own_row(lane), column = own_column(lane);
    const OwnSquares own(tile.squares + tile.spare(j));
    const RelayWriter writer(diagonal + tile.spare(j));
    const Square pivot = lower_part(own[0], lane);
    const Square inverse = {transposed_inverse.entry(column, row),
                            transposed_inverse.entry(column + 1, row)};
    double row_size = std::abs(pivot.x) + std::abs(pivot.y);
    for (int other = 1; other < 4; other *= 2) row_size += ptx::shfl(row_size, lane ^ other);
    const double2 in_column = transposed_inverse.pair(row, column / 2);
    const double share = (std::abs(in_column.x) + std::abs(in_column.y)) * row_size;
    const bool is_bad = ptx::vote_any(!(share < kLargestCondition / 4));
    writer.post(0, is_bad ? Square{NAN, NAN} : inverse), writer.post(1, pivot);
#pragma unroll
    for (int i = 2; i <= kTileSquares; ++i) {
      const bool is_there = i + j <= kTileSquares;
      writer.post(i, own[is_there ? i : 0], is_there);
    }
  }

  // trsm, for the tile that is `depth` below the diagonal one. It stores each column when solved.
  __device__ __forceinline__ void solve(Sums<1>& sums, DiagonalTile& tile, const Window& to,
                                        int depth, int warp) {
    // Deeper tiles start late and catch up, so that few thread blocks poll whole columns.
    if (depth > 2) diagonal[tile.spare(kTileSquares / 2)].await();
    const RelayWriter writer(below[0] + 2 * warp);
    to.from(warp * kBlock, 0).with_cursor([&](auto next) {
      using Relay = TrsmRelay<decltype(next)>;
      trsm(sums, tile, kTile, Relay{{diagonal, tile.squares, warp}, writer, next, depth == 1});
    });
  }

  // Adds the lower tile's product with itself. `room` is for that tile.
  __device__ __forceinline__ void add_below(Sums<1>& sums, SharedSquare* room, int warp) const {
    RelayReader<kTileSquares> reader(below[0], room, warp);
    OwnSquares own(room);
#pragma unroll 1
    for (int k = 1; k <= kTileSquares; ++k, own += kTileSquares) {
      reader.receive(kTileSquares, k < kTileSquares ? kTileSquares : 0);
      const Square upper = own[2 * warp], lower = own[2 * warp + 1];
#pragma unroll
      for (int j = 0; j < kTileSquares; ++j)
        ptx::mma_m16n8k8(sums.at[0][j], sums.at[1][j], upper, lower, own[j]);
    }
  }

 private:
  template <class Cursor>
  struct TrsmRelay {
    RelayReader<kTileSquares + 1> reader;
    RelayWriter writer;
    Cursor next;
    bool posts;

    __device__ __forceinline__ void before(int j) {
      reader.receive(kTileSquares + 1 - j, j + 1 < kTileSquares ? kTileSquares - j : 0);
    }
    __device__ __forceinline__ void after(int j, Square upper, Square lower) {
      if (posts) writer.post(j * kTileSquares, upper), writer.post(j * kTileSquares + 1, lower);
      next.store(upper), next.moved(1, 0).store(lower);
      next = next.moved(0, 1);
    }
  };
};

}  // namespace f64
