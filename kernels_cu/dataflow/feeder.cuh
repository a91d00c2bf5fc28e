// The warp that waits for a task's operands and copies them in. Lane o looks after operand o.
#pragma once
#include "relay.cuh"
#include "shared.cuh"

namespace dataflow {

class Feeder {
 public:
  __device__ Feeder(const Job& job, Shared& shared)
      : job_(job), orders_{shared.orders}, stages_{shared.stages}, arrivals_{shared.arrivals} {}

  __device__ __forceinline__ void run() {
    while (true) {
      const Order order = orders_.acquire();
      if (order.task.kind == Task::kStop) return;
      if (order.task.kind == Task::kPause || order.task.column < 0)
        orders_.release();
      else if (order.rung == kFast)
        feed<Rounded>(order.task, order.base);
      else
        feed<Split>(order.task, order.base);
    }
  }

 private:
  template <class Operand>
  __device__ __forceinline__ void feed(const Task& task, uint64_t base) {
    const int lane = ptx::lane();
    const bool active = lane == 0 || (lane <= task.height && task.column > 0);
    const int row = operand_row(task, active ? lane : 0);
    AnyRung<Tile>* tiles = job_.tiles + job_.home(task.matrix, row, 0);
    const uint64_t* progress = job_.progress(task.matrix, row);
    const uint64_t factored = job_.stamp(base, task.column);
    const uint64_t blanked = factored - kBlankedToFactored;

    // Releasing the order lets the dispenser draw the next task. That waits until this one is sure
    // to end soon, since an idle block could otherwise have started the next one sooner.
    const uint64_t ends_soon = lane > 0                    ? factored - kColumnStep
                               : task.kind == Task::kPlain ? blanked
                                                           : factored;
    bool released = false, complete = false;
    uint64_t seen = 0;
    const auto await = [&](uint64_t needed) {
      if (!ptx::vote_any(active && seen < needed)) return;
      do {
        if (active) seen = ptx::ld_relaxed(progress);
      } while (ptx::vote_any(active && seen < needed));
      ptx::fence_acquire();
      ptx::fence_proxy_async_global();
      complete = ptx::vote_any(lane == 0 && seen >= factored);
      if (released || ptx::vote_any(active && seen < ends_soon)) return;
      orders_.release(), released = true;
    };

    for (int column = 0; column < task.column; ++column) {
      await(job_.stamp(base, column));
      for (const Slice<Operand>& slice : tiles[column].template as<Operand>().slices) {
        Stage<Operand>& stage = stages_.acquire().template as<Operand>();
        if (active) stages_.copy(stage.operands[lane], slice);
        stages_.release();
      }
    }

    auto& to = stages_.acquire().template as<Operand>().triangle;
    AnyRung<Tile>& corner = job_.tiles[job_.home(task.matrix, task.column, task.column)];
    auto& from = corner.as<Operand>().triangle;
    await(lane == 0 ? blanked : 0);
    if (complete && lane == 0) stages_.copy(to, from);
    stages_.release();
    const Source source{job_.progress(task.matrix, task.column), factored};
#pragma unroll 1
    for (int k = 0; k < kStrips; ++k) {
      arrivals_.acquire();
      if (!complete) collect_column(to, from, k, source);
      arrivals_.release();
    }
    if (!released) orders_.release();
    if (Operand::kParts == 1) {
      Parcel<decltype(from.factors)> factors;
      arrivals_.acquire();
      if (!complete)
        collect(to, from, source, [&](auto& tile, auto visit) { visit(factors, tile.factors); });
      arrivals_.release();
    }
  }

  // The progress of a diagonal tile's row, and its value once that tile is whole.
  struct Source {
    const uint64_t* progress;
    uint64_t factored;
  };

  template <class Operand>
  static __device__ __forceinline__ void collect_column(Corner<Operand>& to, Corner<Operand>& from,
                                                        int k, Source source) {
    Parcel<Packed<Split>> inverse, factor;
    Parcel<Packed<Operand>> below[kStrips - 1];
    collect(to, from, source, [&](Corner<Operand>& tile, auto visit) {
      visit(inverse, tile.inverses[k]);
      if (Operand::kParts == 2) visit(factor, tile.factors[k]);
      for (int strip = 1; strip < kStrips; ++strip)
        if (strip > k) visit(below[strip - 1], tile.row(strip)[k]);
    });
  }

  // Polls some blocks of a diagonal tile until all have come, or the tile's stamp says so.
  template <class Operand, class ForEach>
  static __device__ __forceinline__ void collect(Corner<Operand>& to, Corner<Operand>& from,
                                                 Source source, ForEach for_each_parcel) {
    for (bool stamped = false;;) {
      for_each_parcel(from, [](auto& parcel, auto& place) { parcel.fetch(place); });
      const uint64_t seen = ptx::ld_relaxed(source.progress);
      bool whole = true;
      for_each_parcel(from, [&](auto& parcel, auto&) { whole &= parcel.whole(); });
      if (stamped || !ptx::vote_any(!whole)) break;
      stamped = !ptx::vote_any(seen < source.factored);
      if (stamped) ptx::fence_acquire();
    }
    for_each_parcel(to, [](auto& parcel, auto& place) { parcel.unpack(place); });
  }

  const Job& job_;
  Orders::Consumer orders_;
  Stages::Producer stages_;
  Arrivals::Producer arrivals_;
};

}  // namespace dataflow
