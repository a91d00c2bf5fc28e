// The four warps that do a task's arithmetic, one to a strip.
//
// Other tasks wait for a tile's halves and never for its FP32 copy, so the halves are written and
// announced first.
#pragma once
#include "relay.cuh"
#include "strips.cuh"

namespace dataflow {

constexpr int kTriangleFree = kFirstFreeBarrier;

// One warp's work on one task.
template <class Operand>
struct Worker : Order {
  const Job& job;
  Shared& shared;
  Queues& queues;
  const int strip;

  __device__ __forceinline__ void finish(Assignment& assignment) {
    trace().mark(kBegun);
    task.kind == Task::kDiagonal ? finish_diagonal(assignment) : finish_plain(assignment);
    trace().mark(kEnded);
  }

 private:
  // A task of one tile computes a second too, from stale operands, and drops it.
  __device__ __forceinline__ void finish_plain(Assignment& assignment) {
    Strips<kHeight> tiles{strip};
    tiles.load(assignment.sheets, assignment.scales + 1, assignment.scales[0]);
    queues.assignments.release();
    draft(job.stamp(base, task.column));

    for_each_slice([&](const auto* operands) { tiles.subtract(operands + 1, operands[0]); });
    solve(tiles, [&](int h, int k, const Operand& solved) {
      if (h == 0 || h < task.height) home(h).at(strip, k).store(solved);
    });
    queues.announcements.release();
    queues.ship(strip, *this, true, [&](Shipment& to) {
      store_solved(to, tiles, [&](int k, int h) { return operand_of<Operand>(tiles.at[k][h]); });
    });
  }

  __device__ __forceinline__ void finish_diagonal(Assignment& assignment) {
    const bool has_neighbour = task.column >= 0;
    const uint64_t factored = job.stamp(base, task.row);
    Corner<Operand>& posted = home(1).triangle;
    blank_strip(posted);
    shared.scratch[strip].prime();

    Strips<1> neighbour{strip};
    Strips<1, true> diagonal{strip};
    neighbour.load(assignment.sheets, assignment.scales + 1, assignment.scales[0]);
    diagonal.load(assignment.sheets + 1, assignment.scales + 1, assignment.scales[1]);
    queues.assignments.release();
    draft(factored - kBlankedToFactored);
    Block& last = diagonal.at[diagonal.kLast][0];
    last = padded(last, job.n - job.first - task.row * kTile - strip * kBlock);
    if (Operand::kParts == 2) last = for_rung(rung, last, job.n);

    Tile<Operand>& nearby = shared.neighbour.template as<Operand>();
    if (has_neighbour) {
      for_each_slice([&](const auto* operands) {
        neighbour.subtract(operands + 1, operands[0]);
        diagonal.subtract(operands + 1, operands[1]);
      });
      solve(neighbour, [&](int, int k, const Operand& solved) {
        subtract_product(last, solved, solved);
        nearby.at(strip, k).store(solved);
        home(0).at(strip, k).store(solved);
      });
    }
    // The first strip has only its diagonal block, so it goes straight on to the first pivot.
    const bool needs_other_strips = has_neighbour && strip > 0;
    queues.announcements.release_and_meet(needs_other_strips);
    if (needs_other_strips) {
#pragma unroll
      for (const auto& slice : nearby.slices)
        diagonal.template subtract<kStrips - 1>(&slice, slice);
    }

    auto& triangle = shared.diagonal.template as<Operand>();
    const auto fetch = [&](int k) { return diagonal.pick(k); };
    const auto keep = [&](int k, const Block& block) {
      if (Operand::kParts == 1) triangle.keep_unsolved(strip, k, block);
    };
    const auto emit = [&](int k, const Block& block, const Operand& solved) {
      post(posted.row(strip)[k], solved);
      if (Operand::kParts == 2) diagonal.at[k][0] = block;
    };
    const auto [factor, inverse, sound] = factor_strip<false, Operand>(
        triangle, shared.scratch, strip, kStrips, last, fetch, keep, emit, trace());
    post(posted.inverses[strip], split(inverse));
    last = Operand::kParts == 2 ? factor : shared.scratch[strip].factor();
    post(posted.factors[strip], split(last));
    draft(factored);
    queues.announcements.release();

    // The rest is off the critical path. Reading the results back spares that path keeping them.
    ptx::bar_sync<kTriangleFree>(kStrips);
    queues.ship(strip, *this, !ptx::vote_any(!sound), [&](Shipment& to) {
      if (has_neighbour)
        store_solved(to, neighbour, [&](int k, int) { return nearby.at(strip, k).left(); });
      diagonal.store(to, 1, [&](int k, int) {
        return Operand::kParts == 2 ? diagonal.at[k][0] : Block{};
      });
      if constexpr (Operand::kParts == 1) {
#pragma unroll 1
        for (int k = 0; k < strip; ++k) {
          const Block block = with_residual(triangle.kept_unsolved(strip, k),
                                            triangle.row(strip)[k].left(),
                                            shared.scratch[k].factor_halves());
          to.sheets[1].strip(strip).store(k, block);
        }
      }
    });
    ptx::bar_sync<kTriangleFree>(kStrips);
  }

  // Ships tiles that were solved against the stage that is still held, and releases it.
  template <class Tiles, class Solved>
  __device__ __forceinline__ void store_solved(Shipment& to, const Tiles& tiles, Solved solved) {
    if constexpr (Operand::kParts == 2) {
      release_stage();
      tiles.store(to, 0, [&](int k, int h) { return tiles.at[k][h]; });
    } else {
      const auto& triangle = queues.stages.slot().template as<Operand>().triangle;
      queues.arrivals.acquire();
      Split factors[kStrips];
      for (int k = 0; k < kStrips; ++k) factors[k] = triangle.pivot(k).factor_halves();
      queues.arrivals.release();
      tiles.store(to, 0, [&](int k, int h) {
        return with_residual(tiles.unsolved[k][h], solved(k, h), factors[k]);
      });
      release_stage();
    }
  }

  static __device__ __forceinline__ Block with_residual(const Block& unsolved,
                                                        const Rounded& solved,
                                                        const Split& factor) {
    return bit_cast<Block>(SolvedBlock{solved, Residual::of(unsolved, solved, factor)});
  }

  __device__ Trace trace() const {
    return job.trace(homes[0] + (task.kind == Task::kDiagonal), strip);
  }

  __device__ Tile<Operand>& home(int h) const { return job.tiles[homes[h]].template as<Operand>(); }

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
  __device__ __forceinline__ void solve(Tiles& tiles, Emit emit) {
    trace().mark(kSummed);
    const Corner<Operand>& triangle = acquire_stage().triangle;
#pragma unroll
    for (int k = 0; k < kStrips; ++k) {
      tiles.solve_column(triangle, k, emit, [&] {
        queues.arrivals.acquire();
        if (k == kStrips - 1) trace().mark(kReceived);
      });
      queues.arrivals.release();
    }
  }

  __device__ __forceinline__ const Stage<Operand>& acquire_stage() {
    return queues.stages.acquire().template as<Operand>();
  }

  // Without the fence, the next copy can overtake this warp's last reads of the stage.
  __device__ __forceinline__ void release_stage() {
    ptx::fence_proxy_async_shared();
    queues.stages.release();
  }

  // Blanks the share of a diagonal tile that this warp will post.
  __device__ __forceinline__ void blank_strip(Corner<Operand>& posted) const {
    for (int k = 0; k < kStrips - 1; ++k)
      if (k < strip) Parcel<Packed<Operand>>::blank(posted.row(strip)[k]);
    Parcel<Packed<Split>>::blank(posted.inverses[strip]);
    Parcel<Packed<Split>>::blank(posted.factors[strip]);
  }

  __device__ __forceinline__ void draft(uint64_t stamp) {
    queues.draft(strip, {task.matrix, task.row, task.height, stamp});
  }
};

__device__ __forceinline__ void work(const Job& job, Shared& shared) {
  Queues queues{{shared.assignments}, {shared.stages}, {shared.arrivals}, {shared.announcements},
                {shared.shipments}};
  while (true) {
    Assignment& assignment = queues.assignments.acquire();
    const Order order = assignment;
    const int strip = ptx::warp();  // Read anew, so that no address is held between tasks.
    if (order.task.kind == Task::kStop) break;
    if (order.task.kind == Task::kPause) {
      queues.shipments.acquire();  // The porters too must have finished.
      queues.assignments.release();
    } else if (order.rung == kFast) {
      Worker<Rounded>{order, job, shared, queues, strip}.finish(assignment);
    } else {
      Worker<Split>{order, job, shared, queues, strip}.finish(assignment);
    }
  }
  queues.draft(ptx::warp(), {});
  queues.announcements.release();
  queues.ship(ptx::warp(), {{Task::kStop}}, true, [](Shipment&) {});
}

}  // namespace dataflow
