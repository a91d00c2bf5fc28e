// What the tile kernel does under traits::kLikeLapack: `info`, and column-major factors.
#pragma once
#include "../potrf/tile/consumer.cuh"

namespace dataflow {

static_assert(traits::kTopRung == kAccurate, "a lifted matrix would have no `info`");

// A bad pivot spoils every later one, but their strips may report in any order.
__device__ __forceinline__ void Job::report_failure(int matrix, int top,
                                                    const Fragment& factor) const {
  for (int r = 0; r < 2; ++r) {
    if (Fragment::row(r) / 4 != Fragment::column() / 4) continue;
    if (factor.diagonal_candidate(r) <= FLT_MAX) continue;
    const int order = top + Fragment::row(r) + 1;
    if (atomicCAS(info + matrix, 0, order)) atomicMin(info + matrix, order);
  }
}

// A strip of the transpose is a column of blocks, which all of the warps have had a part in.
template <class Operand>
template <Fit F>
__device__ __forceinline__ void Consumer<Operand>::store_by_columns() {
  meet();
  const auto store = [&](const OutputStrip<F>& to, int k, const Fragment& block) {
    to.store(k, transposed(RowScales(scales(kOwnRow, k)).undo(block)));
  };
  if (has_tile) {
    const OutputStrip<F> to(job.output, job.place(task.matrix, task.column, task.row, strip));
#pragma unroll 2
    for (int k = 0; k < strips; ++k) store(to, k, kept(strip, k).left().widened());
  }
  if (has_diagonal && strip < strips) {
    const OutputStrip<F> to(job.output, job.place(task.matrix, task.row, task.row, strip));
#pragma unroll 1
    for (int k = 0; F == kAligned && k < strip; ++k) to.store(k, {});
    store(to, strip, factored.factor);
#pragma unroll 2
    for (int k = strip + 1; k < strips; ++k) store(to, k, own().at(k, strip).left().widened());
  }
}

}  // namespace dataflow
