// One warp's part in one attempt at a matrix. Its roles are in rectangle.cuh and triangle.cuh.
//
// A strip is right-looking. It sums its blocks' updates from zero, and adds a block of the input
// only when that is next, so the first pivots do not wait for the whole matrix to be read.
#pragma once
#include "shared.cuh"

namespace lookahead {

template <int Upper, int Lower>
struct Strip {
  static constexpr int kStrips = Upper + Lower;

  const StripRows rows;
  const Rung rung;
  const bool is_lower;
  const int strip;  // From here on, strips and columns count from the thread block's first.
  Shared<Upper, Lower>& shared = ptx::shared_memory<Shared<Upper, Lower>>();
  const int first = is_lower ? Upper : 0, strips = is_lower ? Lower : Upper;
  const bool sends = Lower > 0 && !is_lower;
  const int attempt = rung - kAccurate, lane = hint::settled_lane();

  __device__ void solve_rectangle();
  __device__ bool factor_triangle();

  // Before the first write to the other thread block.
  __device__ void join_cluster() const {
    if (Lower > 0 && attempt == 0) ptx::cluster_wait();
  }

 private:
  // The sums of the blocks from the current one on. They shift along, which keeps the loop short.
  using Sums = Fragment[Upper];

  __device__ void subtract_rectangle(Fragment& pivot, Sums& sums) const;
  __device__ void factor_pivots(Fragment pivot) const;
  __device__ void solve_and_deliver(Fragment pivot, Sums& sums, Fragment block,
                                    Fragment next) const;
  __device__ bool finish_column(int k) const;

  // Of any strip of the matrix.
  __device__ GlobalStrip<kAligned> global(int index) const {
    return {{rows.input, rows.output, rows.n, index * kBlock}};
  }
  __device__ RowScales row_scales() const { return RowScales(shared.scales + rows.top); }

  // For the loops, which have no time to work out addresses. Only left of the diagonal.
  template <class Entry>
  __device__ Entry* first_entry(Entry* matrix) const {
    return hint::settled(matrix + (rows.top + Fragment::row(0)) * rows.n + Fragment::column());
  }
  __device__ bool has_row(int r) const { return rows.top + Fragment::row(r, lane) < rows.n; }

  // A pair's loads bring their rows' next blocks into L2. In a small matrix that only delays them.
  static constexpr int kLoadedAtOnce = Lower > 0 ? 4 : 2;
  __device__ __forceinline__ Fragment load(const float* from, int k) const {
    Fragment block = {};
    for (int r = 0; r < 2; ++r) {
      const auto* quad = reinterpret_cast<const float4*>(from + 2 * r * rows.n + k * kBlock);
      if (has_row(r)) block.set_quad(r, Lower > 0 ? ptx::ld_l2_256b(quad) : ptx::ld_cs(quad));
    }
    return block;
  }
  __device__ void prefetch_rest() const { rows.prefetch(kLoadedAtOnce, kStrips); }

  __device__ __forceinline__ void store(float* to, int k, const Fragment& block) const {
    for (int r = 0; r < 2; ++r)
      ptx::st_cs_if(has_row(r), to + 2 * r * rows.n + k * kBlock, block.quad(r));
  }

  template <class Wait>
  __device__ __forceinline__ Split solve(Fragment& block, const Packed<Split>* column,
                                         const PivotScratch& scratch, Wait wait) const {
    return trsm<Split>(block, Pivot([&] { return column->right(lane); }, scratch), wait);
  }

  // Updates and shifts the sums past the next one. `count` blocks are left, with that one.
  template <int Most>
  __device__ __forceinline__ void update_later(Sums& sums, const Split& solved,
                                               const Packed<Split>* column, int count) const {
#pragma unroll
    for (int j = 1; j < Most; ++j) {
      // Two products hide each other's latency, even if the second is not wanted.
      const bool starts_pair = j == 1 || (Most - j) % 2 == 0;
      if (starts_pair && j >= count) break;
      sums[j] = sums[j + 1];
      gemm_subtract(sums[j], solved, column[starts_pair ? j + 1 : min(j + 1, count)].right(lane));
    }
  }
};

}  // namespace lookahead
