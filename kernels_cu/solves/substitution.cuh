// The tile solve's substitution, in plain FP32: 32 right-hand sides against a square on the
// diagonal, with a lane to a side.
//
// Two warps hold those sides as blocks. They pass them to one of the two through shared memory,
// which takes far fewer instructions than for each to solve its own blocks by shuffles.
#pragma once
#include "gemm/consumer.cuh"

namespace tile_trsm {

using namespace gemm;

// By rows, with reciprocals on its diagonal. Nothing above that is used.
class PivotSquare {
 public:
  // It takes the place of its square's second column of halves.
  static __device__ PivotSquare& in(Slot& slot, int square) {
    return (PivotSquare&)slot.right[1][square * kDepth];
  }

  // Rows from `rows` on get a diagonal of ones.
  template <class Reader>
  __device__ __forceinline__ void store(const Square& from, const Reader& reader, int rows) {
#pragma unroll
    for (int i = 0; i < triangular(kDepth); ++i) {
      const int down = i > 0 ? kBlock : 0, left = i > 1 ? kBlock : 0;
      const Fragment block = reader.block(from, down, left);
      for (int r = 0; r < 2; ++r)
        (float4&)entries_[down + Fragment::row(r)][left + Fragment::column()] = block.quad(r);
    }
    ptx::sync_warp();
    float& own = entries_[ptx::lane()][ptx::lane()];
    own = ptx::lane() < rows ? 1 / own : 1;
  }

  __device__ __forceinline__ void solve(float (&x)[kSlice]) const {
#pragma unroll
    for (int first = 0; first < kSlice; first += 4)
#pragma unroll
      for (int row = first; row < kSlice; ++row) {
        const float4 quad = (const float4&)entries_[row][first];
        const float known[] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (first + i < row) x[row] = fmaf(-known[i], x[first + i], x[row]);
          if (first + i == row) x[row] *= known[i];
        }
      }
  }

 private:
  alignas(16) float entries_[kSlice][kSlice];
};

// Run by both warps whose strips came from one left square, which it overwrites.
__device__ __forceinline__ void substitute(Strip& sides, int strip, Slot& slot, int pivot_square) {
  Square& scratch = slot.left[strip / kDepth];
  const auto meet = [&] { ptx::bar_sync_numbered(kFirstFreeBarrier + strip / kDepth, kDepth); };
  // In this order, neither blocks nor whole rows meet bank conflicts.
  const auto quad = [&](int row, int column) -> float4& {
    return (float4&)scratch.entries[row * kSlice + (column ^ row % 2 * 16 ^ row / 2 % 4 * 4)];
  };
  const auto own_quad = [&](int i) -> float4& {
    const int top = strip % kDepth * kBlock, left = i / 2 * kBlock;
    return quad(top + Fragment::row(i % 2), left + Fragment::column());
  };
  meet();
  for (int i = 0; i < 2 * kDepth; ++i) own_quad(i) = sides[i / 2].quad(i % 2);
  meet();
  if (strip % kDepth == strip / card::kWarpgroup) {  // One for each of the four warp schedulers.
    float x[kSlice];
    for (int j = 0; j < kSlice; j += 4) {
      const float4 q = quad(ptx::lane(), j);
      x[j] = q.x, x[j + 1] = q.y, x[j + 2] = q.z, x[j + 3] = q.w;
    }
    PivotSquare::in(slot, pivot_square).solve(x);
    for (int j = 0; j < kSlice; j += 4) quad(ptx::lane(), j) = {x[j], x[j + 1], x[j + 2], x[j + 3]};
  }
  meet();
  for (int i = 0; i < 2 * kDepth; ++i) sides[i / 2].set_quad(i % 2, own_quad(i));
}

}  // namespace tile_trsm
