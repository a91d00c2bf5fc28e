// The second part of a task: factoring its diagonal tile, and posting each block once it is known.
//
// For each column in turn, the strips below its pivot solve their blocks and update those to the
// right. The first of them has only its own pivot left to update, and goes on to factor it. That is
// the critical path, so it has a barrier of its own, and waits for no other strip.
#pragma once
#include "consumer.cuh"

namespace dataflow {

template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::potrf_tile() {
  if (strip < strips)
    solve_all_but_last(), potrf_pivot();
  else
    shared.inverted.announce(strip);
  ++ends.tiles_factored;
  prepare_signal(task.row, kStrips, 0);
  ends.signals.release();
  // The rest would slow the last pivots, for which any tasks below are waiting.
  if (task.row + 1 < job.schedule.rows) ends.signals.await_other_producers();
}

// Leaves the strip's last two blocks in `last` and `pivot`.
template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::solve_all_but_last() {
  if (strip == 0) return void(pivot = pivot + diagonal.at[0]);
#pragma unroll
  for (int k = 0; k < kStrips - 1; ++k) {
    last = diagonal.at[k], pivot = diagonal.at[k + 1];
    if (k + 1 == strip || k + 2 == kStrips) break;
    const auto wait = [&] { shared.inverted.await(k, ends.tiles_factored); };
    const Operand solved = trsm<Operand>(diagonal.at[k], own().pivot(k), wait);
    own().at(strip, k).store(solved);
    ptx::bar_sync<kStripSolved>(strips - k - 1);
    // Blocks right of the diagonal get garbage. Skipping each would put branches between products.
    const int middle = max(k + 3, kHalf);
    diagonal.update(solved, own(), k, k + 1, middle);
    posted.at(strip, k).post(solved);
    if (strip >= middle) diagonal.update(solved, own(), k, middle, kStrips);
  }
}

// The critical path: solves `last`, updates the pivot with it, and inverts the pivot's factor.
template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::potrf_pivot() {
  mark(kPivotBegun);
  Newton newton(pivot, masks);
  const bool hopeless = Operand::kIsSplit || newton.is_hopeless();
  if (!Operand::kIsSplit) own().pivot(strip).inverse.store_transposed(0, newton.d());
  Operand solved = {};
  if (const int k = strip - 1; k >= 0) {
    solved = trsm<Operand>(last, own().pivot(k), [&] { ptx::bar_sync<kPivotReady>(2); });
    Operand::kIsSplit ? syrk(pivot, solved) : newton.syrk(solved.parts[0]);
    own().at(strip, k).store(solved);
    ptx::bar_arrive<kStripSolved>(strips - strip);
    posted.at(strip, k).post(solved);
  }
  if (!hopeless) {
    Half rest;
    const bool converged = newton.invert(rest, job.n);
    own().pivot(strip).inverse.store_transposed(1, rest);
    announce(converged);
    if (converged) {
      const Split inverse = {{newton.d(), rest.transposed()}};
      posted.pivot(strip).inverse.post(inverse);
      hint::scheduling_fence();
      syrk(pivot, solved);
      const Fragment factor = publish(Newton::factor(pivot, inverse));
      factored = {factor, !is_large<Operand>(inverse) && factor.diagonal_is_positive()};
      return;
    }
  }
  if (!Operand::kIsSplit) syrk(pivot, solved);
  eliminate();
}

template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::eliminate() {
  shared.scratch.load_identity(kInverseGain<Operand>);
  potrf_block<false>(pivot, shared.scratch);
  const Split inverse = shared.scratch.inverse_halves();
  Fragment factor = shared.scratch.load_transposed(0);
  own().pivot(strip).inverse.store(inverse);
  const bool trsm_needs_factor = Operand::kIsSplit && is_large<Operand>(inverse);
  announce(!trsm_needs_factor);
  posted.pivot(strip).inverse.post(inverse);
  hint::scheduling_fence();
  factor = publish(factor);
  announce(trsm_needs_factor);
  factored = {factor, Operand::kIsSplit ? factor.finite() : !is_large<Operand>(inverse)};
}

// Lets the strips below solve against this one's pivot. A branch around it would cost them time.
template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::announce(bool wanted) {
  if (wanted && strip + 1 < strips) ptx::bar_arrive<kPivotReady>(2);
  if (wanted) shared.inverted.announce(strip), mark(kPivotDone);
  hint::scheduling_fence();
}

// Passes on, and returns, the lower triangle of `factor`.
template <class Operand>
__device__ __forceinline__ Fragment Consumer<Operand>::publish(const Fragment& factor) {
  const Split halves = split(factor.lower());
  own().pivot(strip).factor.store(halves);
  posted.pivot(strip).factor.post(halves);
  return factor.lower();
}

}  // namespace dataflow
