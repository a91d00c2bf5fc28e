// The first part of a task: loading its tiles, summing their updates, and solving the one that is
// left of the diagonal.
#pragma once
#include "consumer.cuh"

namespace dataflow {

// Each section of a tile's rows comes in a stage of its own.
template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::load() {
  ends.scales.acquire();
  const RowScales rows(scales(kOwnRow, strip));
  const auto load_tile = [&](Accumulators& to, Side columns) {
    if (kSections > 1 && strip >= kSection) ends.stages.pass();
    const InputRows& input = ends.stages.acquire().rounded.input;
    Fragment pivot = {};
    if (columns == kOwnColumns) {
      pivot = padded(rows.apply(input.pivot(strip), scales(columns, strip)), job.n - top());
      if (Operand::kIsSplit) pivot = for_rung(task.rung, pivot, job.n);
    }
#pragma unroll
    for (int k = 0; k < kStrips; ++k) {
      // Registers cannot be indexed by the strip.
      const bool is_pivot = columns == kOwnColumns && (k == strip || k == kStrips - 1);
      const Fragment block = rows.apply(input.block(strip, k), scales(columns, k));
      to.at[k] =
          Fragment::of([&](int r, int c) { return is_pivot ? pivot.at[r][c] : block.at[r][c]; });
    }
    release(ends.stages);
    if (kSections > 1 && strip < kSection) ends.stages.pass();
  };
  if (has_tile) load_tile(tile, kDiagonalRow);
  if (has_diagonal) load_tile(diagonal, kOwnColumns);
  ends.inputs.release();
}

// The assembler keeps products under way from one turn of a loop to the next only if no branch is
// around them. Otherwise the branch goes inside, where it takes fewer registers.
template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::gemm() {
  const auto choose_syrk = [&](auto use) {
    if (!has_diagonal)
      use([](auto&) {});
    else if (kSections == 1 || strip < kSection)
      use([&](auto& slice) { diagonal.gemm<kSection>(strip, slice, slice); });
    else
      use([&](auto& slice) { diagonal.gemm<kStrips>(strip, slice, slice); });
  };
  if constexpr (kGemmIsAsync<Operand>)
    choose_syrk([&](auto syrk) { gemm(syrk); });
  else
    gemm([&](auto& slice) { choose_syrk([&](auto syrk) { syrk(slice); }); });
}

// If the products are asynchronous, a stage is released once the next one's have started.
template <class Operand>
template <class Syrk>
__device__ __forceinline__ void Consumer<Operand>::gemm(Syrk syrk) {
  constexpr bool kAsync = kGemmIsAsync<Operand>;
  if constexpr (kAsync) {
    tile.pin();
    diagonal.pin();
  }
  int k = 0;
#pragma unroll 1
  do {
    const auto& slices = ends.stages.acquire(kAsync && k > 0).template as<Operand>().slices;
    mark(kFed);
    tile.gemm<kStrips>(strip, slices[kOwnRow], slices[kDiagonalRow]);
    syrk(slices[kOwnRow]);
    if constexpr (kAsync) {
      ptx::wgmma_commit();
      ptx::wgmma_wait<1>();
    }
    if (!ptx::kHasWgmma) ptx::fence_proxy_async_shared();
    if (!kAsync || k > 0) ends.stages.release();
  } while ((k += Slice<Operand>::kWidth) < task.column * kStrips);
  if constexpr (kAsync) {
    ptx::wgmma_wait<0>();
    tile.pin();
    diagonal.pin();
    ends.stages.release();
  }
}

// Solves a section's columns as they arrive, and signals them. `solved` is the latest block.
template <class Operand>
template <int First>
__device__ __forceinline__ void Consumer<Operand>::trsm_section(Operand& solved) {
  constexpr int kEnd = First + kSection, kEndOfUpdates = Operand::kIsSplit ? kEnd : kStrips;
  auto& published = global_tile(task.column);
  const auto pass_on = [&](int k, const Operand& block) {
    if (kEnd == kStrips) syrk(pivot, block);
    kept(k).store(block);
    published.at[k][strip].post(block);
  };
  prepare_signal(task.column, kEnd, kEnd == kStrips && has_diagonal ? kBlanked : 0);
#pragma unroll
  for (int k = First; k < kEnd; ++k) {
    const auto wait = [&] {
      shared.arrivals.await(k, ends.diagonals.turn);
      if (k == kStrips - 1) mark(kReceived);
    };
    // Work that the next solve does not need is put off by a column.
    const Operand previous = solved;
    solved = trsm<Operand>(tile.at[k], against().pivot(k), wait, [&] {
      if (k > (Operand::kIsSplit ? First : 0))
        tile.update(previous, against(), k - 1, k + 1, kEndOfUpdates);
      if (k > First && k < kStrips - 1) pass_on(k - 1, previous);
    });
    if (k + 1 < kEndOfUpdates) tile.update(solved, against(), k, k + 1, k + 2);
    if (k == kEnd - 1 || k == kStrips - 2) pass_on(k, solved);
  }
  ends.signals.release();
}

// Solves against the column's diagonal tile. Each section of the result updates this task's own
// diagonal tile. The first strip has only its pivot there, and sums that last update in `pivot` as
// it goes, so as to wait for no other strip.
template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::trsm_tile() {
  ends.diagonals.acquire();
  stale = ptx::vote_any(shared.source == kStaleTile);
  has_diagonal &= !stale;
  for (int i = 0; i < Stage<Operand>::kKept; ++i) ends.stages.acquire(i);

  Operand solved = {};
  if constexpr (kSections > 1) {
    trsm_section<0>(solved);
    if (Operand::kIsSplit || has_diagonal) ends.signals.await_other_producers();
    // Split products are so many that one large product beats updating column by column.
    if constexpr (Operand::kIsSplit) tile.update_second_section(strip, &kept_slice(0), against());
    if (has_diagonal) diagonal.syrk<!Operand::kIsSplit>(strip, &kept_slice(0));
  }
  trsm_section<kStrips - kSection>(solved);
  mark(kSolved);
  if (has_diagonal && strip > 0) {
    ends.signals.await_other_producers();
    diagonal.syrk<true>(strip, &kept_slice(kStrips - kSection));
  }
}

}  // namespace dataflow
