// The last part of a task, for which no other waits: testing its strip, and writing it as FP32.
#pragma once
#include "consumer.cuh"

namespace dataflow {

// The largest sum of a block of the residual, as far as this lane sees them.
template <class Operand>
__device__ __forceinline__ float Consumer<Operand>::measure() {
  const Weights rows(scales(kOwnRow, strip));
  float worst = 0;
  const auto add = [&](const Residual& residual, Side side, int k) {
    worst = larger(worst, residual.largest_sum(rows, Weights(scales(side, k))));
  };
  if (has_tile && !stale) {
#pragma unroll
    for (int k = 0; k < kStrips; ++k) {
      const Split factor = against().pivot(k).factor_halves();
      add(Residual::of(tile.at[k], kept(k).left(), factor), kDiagonalRow, k);
    }
  }
  if (!has_diagonal || top() >= job.n) return worst;

  const Split own_factor = split(factored.factor);
  add(Residual::of(pivot, own_factor, own_factor), kOwnRow, strip);
  ends.signals.await_other_producers();
  const auto add_left = [&](const Fragment& unsolved, int k) {
    const Split factor = own().pivot(k).factor_halves();
    add(Residual::of(unsolved, own().at(strip, k).left(), factor), kOwnRow, k);
  };
  if (strip > 0) add_left(last, strip - 1);
#pragma unroll
  for (int k = 0; k < kStrips - 2; ++k) {
    if (k + 1 >= strip) break;
    add_left(diagonal.at[k], k);
  }
  return worst;
}

template <class Operand>
__device__ __forceinline__ void Consumer<Operand>::judge() {
  bool sound = factored.sound;
  if (has_tile) shared.arrivals.await(kStrips, ends.diagonals.turn);
  if constexpr (!Operand::kIsSplit) {
    const float worst = measure();
    sound &= worst <= ends.limits.acquire();
    ends.limits.release();
  } else if (traits::kLikeLapack && hint::rarely(!sound && job.info)) {
    job.report_failure(task.matrix, top(), factored.factor);
  }
  if (hint::rarely(ptx::vote_any(!sound) && task.rung < traits::kTopRung))
    job.give_up_rung(task.matrix, task.base);
  else
    job.count_passed(task.rung, task.base, 1);
}

template <class Operand>
template <Fit F>
__device__ __forceinline__ void Consumer<Operand>::store() {
  const RowScales rows(scales(kOwnRow, strip));
  if (has_tile) {
    const Place place = job.place(task.matrix, task.row, task.column, strip);
    const OutputStrip<F> to(job.output, place);
#pragma unroll(F == kAligned ? kSection : 1)
    for (int k = 0; k < kStrips; ++k) to.store(k, rows.undo(kept(k).left().widened()));
    if (job.saved.halves && task.row >= job.schedule.columns) {
#pragma unroll 2
      for (int k = 0; k < kStrips; ++k)
        job.saved.store(task.matrix, place.top, place.left + k * kBlock, kept(k).left(), rows);
    }
  }
  if (has_diagonal && top() < job.n) {
    const OutputStrip<F> to(job.output, job.place(task.matrix, task.row, task.row, strip));
#pragma unroll 2
    for (int k = 0; k < strip; ++k) to.store(k, rows.undo(own().at(strip, k).left().widened()));
    to.store(strip, rows.undo(factored.factor));
#pragma unroll 1
    for (int k = strip + 1; F == kAligned && k < kStrips; ++k) to.store(k, {});
  }
}

}  // namespace dataflow
