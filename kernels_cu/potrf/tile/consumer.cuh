// The warps that do a task's arithmetic, one to a strip. A task has three parts, which are in
// solve.cuh, diagonal.cuh and epilogue.cuh.
//
// Other tasks wait for a tile's halves and never for its FP32 copy, so the halves are written and
// signalled first, and the test of the residual comes after that.
#pragma once
#include "../../common/newton.cuh"
#include "accumulators.cuh"

namespace dataflow {

// A consumer warp's ends of the pipelines.
struct ConsumerEnds {
  Inputs::Consumer inputs;
  Scales::Consumer scales;
  Limits::Consumer limits;
  Stages::Consumer stages;
  Diagonals::Consumer diagonals;
  Signals::Producer signals;
  unsigned tiles_factored;
};

// One warp's work on one task.
template <class Operand>
struct Consumer {
  static constexpr int kAhead = kStripsAhead<Operand>;

  const ScheduledTask task;
  const Job& job;
  Shared& shared;
  ConsumerEnds& ends;

  const int strip = hint::uniform_warp();
  const bool has_tile = task.column >= 0;
  bool has_diagonal = task.kind == Task::kDiagonal, stale = false;
  // Worked out here, and not on the critical path.
  OperandTile<Operand>& published = *hint::settled(&global_tile(max(task.column, 0)));
  // Of the diagonal tile: its place in global memory, and its strips that are inside the matrix.
  DiagonalTile<Operand>& posted = global_tile(task.row).diagonal;
  const int strips = min(kStrips, ceil_div(job.n - job.entry_of(task.row), kBlock));
  const Trace trace = job.trace(task.matrix, task.row, task.column + has_diagonal, strip);

  // The diagonal tile's strip ends with `last` and `pivot`. On the fast rung all of these keep the
  // sums that the blocks were solved from, until the test. They start as zero, since the assembler
  // holds a register that some path leaves unset from one task to the next, and then spills.
  Accumulators tile = {}, diagonal = {};
  Fragment last = {}, pivot = {};
  FactoredBlock factored = {{}, true};
  Newton::Masks masks = {};

  __device__ __forceinline__ void run() {
    mark(kBegun);
    if (has_diagonal && !Operand::kIsSplit) masks = Newton::Masks::of_lane();
    if (traits::kLikeLapack && job.info && top() == 0) job.info[task.matrix] = 0;
    load();
    if (has_diagonal) blank(posted, strip);
    if (!has_tile) ends.signals.release();
    mark(kLoaded);
    if (has_diagonal && zeros_go_first()) store_zeros();
    if (task.column > 0) gemm();
    mark(kSummed);
    if (has_tile) trsm_tile();
    if (has_diagonal) potrf_tile();
    judge();
    mark(kJudged);
    if (traits::kLikeLapack && has_diagonal) factored.factor = infinity_for_zero(factored.factor);
    if (traits::kLikeLapack && job.by_columns)
      job.aligned ? store_by_columns<kAligned>() : store_by_columns<kUnaligned>();
    else if (!stale)
      job.aligned ? store<kAligned>() : store<kUnaligned>();
    if (job.saved.halves && task.row >= job.schedule.columns && !stale) save();

    if (has_tile) release(ends.diagonals);
    for (int i = 0; has_tile && i < Stage<Operand>::kKept; ++i) ends.stages.release();
    ends.scales.release();
    if (has_diagonal) meet();  // The next task overwrites the diagonal tile.
    mark(kEnded);
  }

 private:
  __device__ void load();
  __device__ void gemm();
  template <class Syrk>
  __device__ void gemm(Syrk syrk);
  __device__ void trsm_tile();
  template <int First>
  __device__ void trsm_section(Operand& solved);

  __device__ void potrf_tile();
  __device__ void solve_all_but_last();
  __device__ void potrf_pivot();
  __device__ bool iterate(const Newton& newton, const Operand& solved);
  template <class Find>
  __device__ bool hand_on(const Split& inverse, bool is_valid, Find find_factor);
  __device__ void announce(bool wanted);
  __device__ Fragment publish(const Fragment& factor);

  __device__ float measure();
  __device__ void judge();
  template <Fit F>
  __device__ void store();
  __device__ void save() const;
  __device__ void store_zeros() const;

  // Only under traits::kLikeLapack.
  template <Fit F>
  __device__ void store_by_columns();
  static __device__ Fragment zero_for_infinity(const Fragment& factor, const Fragment& inverse);
  static __device__ Fragment infinity_for_zero(const Fragment& factor);

  // Unless a twin does.
  __device__ bool finishes_tile() const {
    const bool is_last = task.kind == Task::kDiagonal && task.row + 1 == job.schedule.rows;
    return has_tile && !(traits::kFastRung && job.schedule.twin && is_last);
  }

  // The diagonal tile's zeros, if the task is likely to wait for its operands anyway.
  __device__ bool zeros_go_first() const {
    return task.column > 0 && job.aligned && !(traits::kLikeLapack && job.by_columns);
  }

  __device__ int top() const { return job.entry_of(task.row) + strip * kBlock; }

  __device__ const float* scales(Side side, int k) const {
    return ends.scales.slot()[side] + k * kBlock;
  }

  __device__ OperandTile<Operand>& global_tile(int column) const {
    return job.tile(task.matrix, task.row, column).template as<Operand>();
  }

  // The diagonal tile that the task's tile is solved against, and the one that it factors.
  __device__ auto& against() const { return ends.diagonals.slot().template as<Operand>(); }
  __device__ auto& own() const { return shared.own.template as<Operand>(); }

  // Of the solved tile: the slice that has column k, and this strip's block in it.
  __device__ Slice<Operand>& kept_slice(unsigned k) const {
    const unsigned slice = k / Slice<Operand>::kWidth;
    return ends.stages.slot(slice / 2).template as<Operand>().slices[slice % 2];
  }
  __device__ auto& kept(unsigned k) const { return kept(k, strip); }
  __device__ auto& kept(unsigned k, int of_strip) const {
    return kept_slice(k).at[k % Slice<Operand>::kWidth][of_strip];
  }

  // Without the fence, the next copy can overtake this warp's last use of the slot.
  template <class End>
  static __device__ __forceinline__ void release(End& end) {
    ptx::fence_proxy_async_shared();
    end.release();
  }

  static __device__ void meet() { ptx::bar_sync<kConsumersMeet>(kConsumerWarps); }

  __device__ __forceinline__ void mark(Moment moment) const { trace.mark(moment); }
};

// Runs one rung's tasks.
template <class Operand>
__device__ __forceinline__ Turns consume(const Job& job, Shared& shared, const Turns& turns,
                                         bool is_first) {
  ConsumerEnds ends{{shared.inputs, turns.tasks},        {shared.scales, turns.tasks},
                    {shared.limits},                     {shared.stages, turns.stages},
                    {shared.diagonals, turns.diagonals}, {shared.signals, turns.signals},
                    turns.tiles_factored};
  if (is_first) await_set_up();
  while (true) {
    const ScheduledTask task = ends.inputs.acquire();
    if (task.kind == Task::kStop) break;
    Consumer<Operand>{task, job, shared, ends}.run();
  }
  ends.scales.pass();
  ends.inputs.release();
  ends.signals.release();
  return {ends.inputs.turn, ends.stages.turn, ends.diagonals.turn, ends.signals.turn,
          ends.tiles_factored};
}

}  // namespace dataflow
