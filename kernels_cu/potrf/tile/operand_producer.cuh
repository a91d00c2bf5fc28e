// The warp that waits for a task's operands and copies them in. Lane o looks after operand o.
#pragma once
#include "relay.cuh"
#include "shared.cuh"

namespace dataflow {

class OperandProducer {
 public:
  __device__ OperandProducer(const Job& job, Shared& shared)
      : job_(job), tasks_{shared.tasks}, stages_{shared.stages}, arrivals_{shared.arrivals} {}

  __device__ __forceinline__ void run() {
    while (true) {
      const ScheduledTask scheduled = tasks_.acquire();
      if (scheduled.task.kind == Task::kStop) return;
      if (scheduled.task.kind == Task::kPause || scheduled.task.column < 0)
        tasks_.release();
      else if (scheduled.rung == kFast)
        produce<Rounded>(scheduled.task, scheduled.base);
      else
        produce<Split>(scheduled.task, scheduled.base);
    }
  }

 private:
  template <class Operand>
  __device__ __forceinline__ void produce(const Task& task, uint64_t base) {
    const int lane = ptx::lane();
    const bool active = lane == 0 || (lane <= task.height && task.column > 0);
    const int row = operand_row(task, active ? lane : 0);
    AnyRung<OperandTile>* tiles = job_.tiles + job_.tile_index(task.matrix, row, 0);
    const uint64_t* row_stamp = job_.row_stamp(task.matrix, row);
    const uint64_t factored = job_.stamp(base, task.column);
    const uint64_t blanked = factored - kBlankedToFactored;

    // Releasing the task lets the scheduler draw the next. That waits until this one is sure to end
    // soon, since an idle thread block could otherwise have started the next one sooner.
    const uint64_t ends_soon = lane > 0                    ? factored - kColumnStep
                               : task.kind == Task::kPlain ? blanked
                                                           : factored;
    bool released = false, complete = false;
    uint64_t seen = 0;
    const auto await = [&](uint64_t needed) {
      if (!ptx::vote_any(active && seen < needed)) return;
      do {
        if (active) seen = ptx::ld_relaxed(row_stamp);
      } while (ptx::vote_any(active && seen < needed));
      ptx::fence_acquire();
      ptx::fence_proxy_async_global();
      complete = ptx::vote_any(lane == 0 && seen >= factored);
      if (released || ptx::vote_any(active && seen < ends_soon)) return;
      tasks_.release(), released = true;
    };

    for (int column = 0; column < task.column; ++column) {
      await(job_.stamp(base, column));
      for (const Slice<Operand>& slice : tiles[column].template as<Operand>().slices) {
        Stage<Operand>& stage = stages_.acquire().template as<Operand>();
        if (active) stages_.copy(stage.operands[lane], slice);
        stages_.release();
      }
    }

    auto& to = stages_.acquire().template as<Operand>().diagonal;
    const int index = job_.tile_index(task.matrix, task.column, task.column);
    auto& from = job_.tiles[index].template as<Operand>().diagonal;
    await(lane == 0 ? blanked : 0);
    if (complete && lane == 0) stages_.copy(to, from);
    stages_.release();
    const Source source{job_.row_stamp(task.matrix, task.column), factored};
#pragma unroll 1
    for (int k = 0; k < kStrips; ++k) {
      arrivals_.acquire();
      if (!complete) poll_column(to, from, k, source);
      arrivals_.release();
    }
    if (!released) tasks_.release();
    if (!Operand::kIsSplit) {
      Polled<decltype(from.factors)> factors;
      arrivals_.acquire();
      if (!complete)
        poll(to, from, source, [&](auto& tile, auto visit) { visit(factors, tile.factors); });
      arrivals_.release();
    }
  }

  // The stamp of a diagonal tile's row, and its value once that tile is whole.
  struct Source {
    const uint64_t* row_stamp;
    uint64_t factored;
  };

  template <class Operand>
  static __device__ __forceinline__ void poll_column(DiagonalTile<Operand>& to,
                                                     DiagonalTile<Operand>& from, int k,
                                                     Source source) {
    Polled<Packed<Split>> inverse, factor;
    Polled<Packed<Operand>> below[kStrips - 1];
    poll(to, from, source, [&](DiagonalTile<Operand>& tile, auto visit) {
      visit(inverse, tile.inverses[k]);
      if (Operand::kIsSplit) visit(factor, tile.factors[k]);
      for (int strip = 1; strip < kStrips; ++strip)
        if (strip > k) visit(below[strip - 1], tile.row(strip)[k]);
    });
  }

  // Polls some blocks of a diagonal tile until all have come, or the tile's stamp says so.
  template <class Operand, class ForEach>
  static __device__ __forceinline__ void poll(DiagonalTile<Operand>& to,
                                              DiagonalTile<Operand>& from, Source source,
                                              ForEach for_each_polled) {
    for (bool stamped = false;;) {
      for_each_polled(from, [](auto& polled, auto& place) { polled.load(place); });
      const uint64_t seen = ptx::ld_relaxed(source.row_stamp);
      bool whole = true;
      for_each_polled(from, [&](auto& polled, auto&) { whole &= polled.complete(); });
      if (stamped || !ptx::vote_any(!whole)) break;
      stamped = !ptx::vote_any(seen < source.factored);
      if (stamped) ptx::fence_acquire();
    }
    for_each_polled(to, [](auto& polled, auto& place) { polled.store(place); });
  }

  const Job& job_;
  Tasks::Consumer tasks_;
  Stages::Producer stages_;
  Arrivals::Producer arrivals_;
};

}  // namespace dataflow
