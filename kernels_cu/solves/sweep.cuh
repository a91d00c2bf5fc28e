// One triangular solve, as the kernels see it: X * transpose(T) = B, where T is lower triangular.
// So each right-hand side is a row, and is solved from left to right.
#pragma once
#include "strip_cursor.cuh"

template <class Operand>
struct Sweep {
  Batch batch;
  int n, count;   // T's order, and the number of right-hand sides.
  bool unit;      // Whether T's diagonal is taken as ones.
  bool identity;  // Whether B is. X is then upper triangular, and no other part need be written.
  Operand triangle, sides, solutions;  // The last two may be the same.
};

inline Sweep<BlockAccess> by_blocks(const Sweep<Matrices>& sweep) {
  return {sweep.batch,
          sweep.n,
          sweep.count,
          sweep.unit,
          sweep.identity,
          BlockAccess(sweep.triangle),
          BlockAccess(sweep.sides),
          BlockAccess(sweep.solutions)};
}

__device__ __forceinline__ Fragment identity_block(bool on_diagonal) {
  const int lane = hint::fresh_lane();
  return Fragment::of(
      [&](int r, int c) { return float(on_diagonal && Fragment::on_diagonal(r, c, lane)); });
}

// A warp's 16 right-hand sides from (top, left) on, block by block.
class SideStrip {
 public:
  __device__ __forceinline__ SideStrip(const Sweep<BlockAccess>& sweep, unsigned matrix, int top,
                                       int left)
      : sweep_(sweep), from_(Matrix(sweep.sides, sweep.batch, matrix).at(top, left)),
        to_diagonal_(top - left + kBlock) {}

  __device__ __forceinline__ void request() {
    with_alignment(sweep_.sides.aligned, [&](auto aligned) { block_ = from_.load(aligned); });
    to_diagonal_ -= kBlock;
  }

  // An identity has no entries in memory, so the rest of it reads as zeros.
  __device__ __forceinline__ Fragment requested() const {
    if (!sweep_.identity || to_diagonal_ != 0) return from_.arranged(block_);
    return identity_block(true);
  }

 private:
  const Sweep<BlockAccess>& sweep_;
  StripCursor from_;
  int to_diagonal_;
  Fragment block_;
};
