// The four warps that do a task's arithmetic, one to a strip.
//
// Other tasks wait for a tile's halves and never for its FP32 copy, so the halves are written and
// signalled first.
#pragma once
#include "accumulators.cuh"
#include "relay.cuh"

namespace dataflow {

constexpr int kConsumersMeet = kFirstFreeBarrier;

// A consumer warp's ends of the pipelines.
struct ConsumerEnds {
  Inputs::Consumer inputs;
  Stages::Consumer stages;
  Arrivals::Consumer arrivals;
  Signals::Producer signals;
  Results::Producer results;

  // The signal goes once all four warps have released it. Writing it ahead leaves only that release
  // on the critical path.
  __device__ __forceinline__ void prepare_signal(int strip, const Signal& signal) {
    Signal& slot = signals.acquire();
    if (strip == 0 && ptx::lane() == 0) slot = signal;
  }

  // Hands a task to the epilogue. `fill(result)` adds this warp's strips.
  template <class Fill>
  __device__ __forceinline__ void produce_result(int strip, const ScheduledTask& scheduled,
                                                 bool sound, Fill fill) {
    TaskResult& result = results.acquire();
    fill(result);
    if (strip == 0 && ptx::lane() == 0) result.scheduled = scheduled;
    if (ptx::lane() == 0) result.sound[strip] = sound;
    results.release();
  }
};

// One warp's work on one task.
template <class Operand>
struct Consumer : ScheduledTask {
  const Job& job;
  Shared& shared;
  ConsumerEnds& ends;
  const int strip;

  __device__ __forceinline__ void run(TaskInput& input) {
    trace().mark(kBegun);
    task.kind == Task::kDiagonal ? run_diagonal(input) : run_plain(input);
    trace().mark(kEnded);
  }

 private:
  // gemm, then trsm. A task of one tile computes a second too, from stale operands, and drops it.
  __device__ __forceinline__ void run_plain(TaskInput& input) {
    Accumulators<kHeight> tiles{strip};
    tiles.load(input.tiles, input.scales + 1, input.scales[0]);
    ends.inputs.release();
    prepare_signal(job.stamp(base, task.column));

    for_each_slice([&](const auto* operands) { tiles.gemm(operands + 1, operands[0]); });
    trsm_tiles(tiles, [&](int h, int k, const Operand& solved) {
      if (h == 0 || h < task.height) global_tile(h).at(strip, k).store(solved);
    });
    ends.signals.release();
    ends.produce_result(strip, *this, true, [&](TaskResult& to) {
      store_solved(to, tiles, [&](int k, int h) { return operand_of<Operand>(tiles.at[k][h]); });
    });
  }

  // The same for the diagonal tile's left neighbour, then syrk and potrf on the diagonal tile.
  __device__ __forceinline__ void run_diagonal(TaskInput& input) {
    const bool has_neighbour = task.column >= 0;
    const uint64_t factored = job.stamp(base, task.row);
    DiagonalTile<Operand>& posted = global_tile(1).diagonal;
    blank_strip(posted);
    shared.scratch[strip].load_identity();

    Accumulators<1> neighbour{strip};
    Accumulators<1, true> diagonal{strip};
    neighbour.load(input.tiles, input.scales + 1, input.scales[0]);
    diagonal.load(input.tiles + 1, input.scales + 1, input.scales[1]);
    ends.inputs.release();
    prepare_signal(factored - kBlankedToFactored);
    Fragment& pivot = diagonal.at[diagonal.kLast][0];
    pivot = padded(pivot, job.n - job.first - task.row * kTile - strip * kBlock);
    if (Operand::kIsSplit) pivot = for_rung(rung, pivot, job.n);

    OperandTile<Operand>& solved_neighbour = shared.neighbour.template as<Operand>();
    if (has_neighbour) {
      for_each_slice([&](const auto* operands) {
        neighbour.gemm(operands + 1, operands[0]);
        diagonal.gemm(operands + 1, operands[1]);
      });
      trsm_tiles(neighbour, [&](int, int k, const Operand& solved) {
        syrk(pivot, solved);
        solved_neighbour.at(strip, k).store(solved);
        global_tile(0).at(strip, k).store(solved);
      });
    }
    // The first strip has only its pivot, so it goes straight on to factor it.
    const bool needs_other_strips = has_neighbour && strip > 0;
    ends.signals.release_and_sync(needs_other_strips);
    if (needs_other_strips) {
#pragma unroll
      for (const auto& slice : solved_neighbour.slices)
        diagonal.template gemm<kStrips - 1>(&slice, slice);
    }
    const bool sound = potrf_and_post(diagonal, posted);
    prepare_signal(factored);
    ends.signals.release();

    // The rest is off the critical path. It waits for the last pivot, which it would slow, and it
    // reads the operands back, which spares that path keeping them in registers.
    ptx::bar_sync<kConsumersMeet>(kConsumerWarps);
    ends.produce_result(strip, *this, !ptx::vote_any(!sound), [&](TaskResult& to) {
      const auto solved = [&](int k, int) { return solved_neighbour.at(strip, k).left(); };
      if (has_neighbour) store_solved(to, neighbour, solved);
      store_diagonal(to, diagonal);
    });
    ptx::bar_sync<kConsumersMeet>(kConsumerWarps);  // The next task overwrites the scratch.
  }

  // Relays each block as soon as it is known. Returns whether this lane found its pivot sound.
  __device__ __forceinline__ bool potrf_and_post(Accumulators<1, true>& tile,
                                                 DiagonalTile<Operand>& posted) {
    auto& own = shared.diagonal.template as<Operand>();
    Fragment& pivot = tile.at[tile.kLast][0];
    const auto fetch = [&](int k) { return tile.pick(k); };
    const auto keep = [&](int k, const Fragment& block) {
      if (!Operand::kIsSplit) own.keep_unsolved(strip, k, block);
    };
    const auto emit = [&](int k, const Fragment& block, const Operand& solved) {
      post(posted.row(strip)[k], solved);
      if (Operand::kIsSplit) tile.at[k][0] = block;
    };
    const auto [factor, inverse, sound] = potrf_strip<false, Operand>(
        own, shared.scratch, strip, kStrips, pivot, fetch, keep, emit, trace());
    post(posted.inverses[strip], split(inverse));
    // The fast rung's trsm does not need the factor, so it is read only once the inverse is out.
    pivot = Operand::kIsSplit ? factor : shared.scratch[strip].factor();
    post(posted.factors[strip], split(pivot));
    return sound;
  }

  // Stores tiles that were solved against the stage that is still held, and releases it.
  template <class Tiles, class Solved>
  __device__ __forceinline__ void store_solved(TaskResult& to, const Tiles& tiles, Solved solved) {
    if constexpr (Operand::kIsSplit) {
      release_stage();
      tiles.store(to, 0, [&](int k, int h) { return tiles.at[k][h]; });
    } else {
      const auto& diagonal = ends.stages.slot().template as<Operand>().diagonal;
      ends.arrivals.acquire();
      Split factors[kStrips];
      for (int k = 0; k < kStrips; ++k) factors[k] = diagonal.pivot(k).factor_halves();
      ends.arrivals.release();
      tiles.store(to, 0, [&](int k, int h) {
        return with_residual(tiles.unsolved[k][h], solved(k, h), factors[k]);
      });
      release_stage();
    }
  }

  __device__ __forceinline__ void store_diagonal(TaskResult& to,
                                                 const Accumulators<1, true>& tile) const {
    tile.store(to, 1, [&](int k, int) { return Operand::kIsSplit ? tile.at[k][0] : Fragment{}; });
    if constexpr (!Operand::kIsSplit) {
      const auto& own = shared.diagonal.template as<Operand>();
#pragma unroll 1
      for (int k = 0; k < strip; ++k) {
        const Fragment block = with_residual(own.kept_unsolved(strip, k), own.row(strip)[k].left(),
                                             shared.scratch[k].factor_halves());
        to.tiles[1].strip(strip).store(k, block);
      }
    }
  }

  static __device__ __forceinline__ Fragment with_residual(const Fragment& unsolved,
                                                           const Rounded& solved,
                                                           const Split& factor) {
    return bit_cast<Fragment>(SolvedBlock{solved, Residual::of(unsolved, solved, factor)});
  }

  __device__ Trace trace() const {
    return job.trace(tile_indices[0] + (task.kind == Task::kDiagonal), strip);
  }

  __device__ OperandTile<Operand>& global_tile(int h) const {
    return job.tiles[tile_indices[h]].template as<Operand>();
  }

  template <class Update>
  __device__ __forceinline__ void for_each_slice(Update update) {
#pragma unroll 1
    for (int slice = 0; slice < task.column * Operand::kParts; ++slice) {
      update(acquire_stage().operands);
      release_stage();
    }
  }

  // Solves against the column's diagonal tile, as its columns arrive. Keeps that tile's stage.
  template <class Tiles, class Emit>
  __device__ __forceinline__ void trsm_tiles(Tiles& tiles, Emit emit) {
    trace().mark(kSummed);
    const DiagonalTile<Operand>& diagonal = acquire_stage().diagonal;
#pragma unroll
    for (int k = 0; k < kStrips; ++k) {
      tiles.trsm_column(diagonal, k, emit, [&] {
        ends.arrivals.acquire();
        if (k == kStrips - 1) trace().mark(kReceived);
      });
      ends.arrivals.release();
    }
  }

  __device__ __forceinline__ const Stage<Operand>& acquire_stage() {
    return ends.stages.acquire().template as<Operand>();
  }

  // Without the fence, the next copy can overtake this warp's last reads of the stage.
  __device__ __forceinline__ void release_stage() {
    ptx::fence_proxy_async_shared();
    ends.stages.release();
  }

  // Blanks the share of a diagonal tile that this warp will post.
  __device__ __forceinline__ void blank_strip(DiagonalTile<Operand>& posted) const {
    for (int k = 0; k < kStrips - 1; ++k)
      if (k < strip) Polled<Packed<Operand>>::blank(posted.row(strip)[k]);
    Polled<Packed<Split>>::blank(posted.inverses[strip]);
    Polled<Packed<Split>>::blank(posted.factors[strip]);
  }

  __device__ __forceinline__ void prepare_signal(uint64_t stamp) {
    ends.prepare_signal(strip, {task.matrix, task.row, task.height, stamp});
  }
};

__device__ __forceinline__ void consume(const Job& job, Shared& shared) {
  ConsumerEnds ends{
      {shared.inputs}, {shared.stages}, {shared.arrivals}, {shared.signals}, {shared.results}};
  while (true) {
    TaskInput& input = ends.inputs.acquire();
    const ScheduledTask scheduled = input;
    const int strip = hint::uniform_warp();
    if (scheduled.task.kind == Task::kStop) break;
    if (scheduled.task.kind == Task::kPause) {
      ends.results.acquire();  // The epilogue too must have finished.
      ends.inputs.release();
    } else if (scheduled.rung == kFast) {
      Consumer<Rounded>{scheduled, job, shared, ends, strip}.run(input);
    } else {
      Consumer<Split>{scheduled, job, shared, ends, strip}.run(input);
    }
  }
  ends.prepare_signal(hint::uniform_warp(), {});
  ends.signals.release();
  ends.produce_result(hint::uniform_warp(), {{Task::kStop}}, true, [](TaskResult&) {});
}

}  // namespace dataflow
