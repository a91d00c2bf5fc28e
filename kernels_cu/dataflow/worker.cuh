// The four warps that do a task's arithmetic, one to a strip.
//
// Other tasks wait for a tile's halves and never for its FP32 copy, so the halves are written and
// announced first.
#pragma once
#include "shared.cuh"
#include "strips.cuh"

namespace dataflow {

enum WorkerBarrier { kNeighbourSolved = kFirstFreeBarrier, kTriangleFree };

template <class T>
__device__ __forceinline__ void copy_by_warp(T& to, const T& from) {
  constexpr int kWords = sizeof(T) / sizeof(uint4);
#pragma unroll
  for (int first = 0; first < kWords; first += 32)
    if (const int i = first + ptx::lane(); i < kWords)
      reinterpret_cast<uint4*>(&to)[i] = reinterpret_cast<const uint4*>(&from)[i];
}

// One warp's work on one task.
template <int Occupancy, class Operand>
struct Worker {
  const Job& job;
  Shared<Occupancy>& shared;
  Queues<Occupancy>& queues;
  const int strip;
  const Task task;
  const Rung rung;
  const uint64_t base;

  __device__ __forceinline__ void finish(const Assignment& assignment) {
    trace().mark(kBegun);
    task.kind == Task::kDiagonal ? finish_diagonal(assignment) : finish_plain(assignment);
    trace().mark(kEnded);
  }

 private:
  // A task of one tile computes a second too, from stale operands, and drops it.
  __device__ __forceinline__ void finish_plain(const Assignment& assignment) {
    Strips<kHeight> tiles{strip};
    with_matrix([&](const auto& matrix) {
      tiles.load(matrix, top(), left());
      zero_mirror_image(matrix);
    });
    tiles.scale(assignment.scales + 1, assignment.scales[0]);
    queues.assignments.release();

    for_each_slice([&](const auto* operands) { tiles.subtract(operands + 1, operands[0]); });
    tiles.solve_against(acquire_diagonal_tile(), [&](int h, int k, const Operand& solved) {
      if (h == 0 || h < task.height) tile(h, task.column).at(strip, k).store(solved);
    });
    release_stage();
    announce(task.column);

    with_matrix([&](const auto& matrix) {
#pragma unroll
      for (int h = 0; h < kHeight; ++h) {
        if (h > 0 && h >= task.height) break;
        auto band = matrix.band(top() + h * kTile, left());
        tiles.append_to(band, h);
        band.finish(kTile);
      }
    });
    if (job.history.halves)
      tiles.for_each_block([&](int h, int k) {
        if (h >= task.height) return;
        job.history.record<Operand>(task.matrix, job.first + top() + h * kTile,
                                    job.first + left() + k * kBlock, tiles.at[k][h], tiles.rows[h]);
      });
  }

  __device__ __forceinline__ void finish_diagonal(const Assignment& assignment) {
    const bool has_neighbour = task.column >= 0;
    const int corner = task.row * kTile;
    Strips<1> neighbour{strip};
    Strips<1, true> diagonal{strip};
    with_matrix([&](const auto& matrix) {
      diagonal.load(matrix, top(), corner);
      if (has_neighbour) neighbour.load(matrix, top(), left());
    });
    diagonal.scale(assignment.scales + 1, assignment.scales[1]);
    neighbour.scale(assignment.scales + 1, assignment.scales[0]);
    queues.assignments.release();
    Block& last = diagonal.at[diagonal.kLast][0];
    last = padded(last, job.n - job.first - top());
    if (Operand::kParts == 2) last = for_rung(rung, last, job.n);

    if (has_neighbour) {
      Tile<Operand>& nearby = shared.neighbour.template as<Operand>();
      for_each_slice([&](const auto* operands) {
        neighbour.subtract(operands + 1, operands[0]);
        diagonal.subtract(operands + 1, operands[1]);
      });
      neighbour.solve_against(acquire_diagonal_tile(), [&](int, int k, const Operand& solved) {
        nearby.at(strip, k).store(solved);
        tile(0, task.column).at(strip, k).store(solved);
        subtract_product(last, solved, solved);
      });
      announce(task.column);
      // The first strip has only its diagonal block, so it goes straight on to the first pivot.
      if (strip == 0) {
        ptx::bar_arrive<kNeighbourSolved>(kStrips);
      } else {
        ptx::bar_sync<kNeighbourSolved>(kStrips);
#pragma unroll
        for (const auto& slice : nearby.slices) diagonal.subtract<kStrips - 1>(&slice, slice);
      }
    }

    auto& triangle = shared.diagonal.template as<Operand>().triangle;
    const auto [factor, sound] = factor_strip(
        triangle, shared.scratch, strip, kStrips, last, [&](int k) { return diagonal.at[k][0]; },
        [&](int k, const Block& block) { diagonal.at[k][0] = block; }, trace());
    export_strip(tile(0, task.row).triangle, triangle);
    if (__builtin_expect(rung < kTopRung && ptx::vote_any(!sound), false)) give_up_rung();
    announce(task.row);

    // The rest is off the critical path.
    if (has_neighbour) release_stage();
    ptx::bar_sync<kTriangleFree>(kStrips);
    last = factor;
    with_matrix([&](const auto& matrix) {
      const int from = has_neighbour ? left() : corner;
      auto band = matrix.band(top(), from);
      if (has_neighbour) neighbour.append_to(band);
      diagonal.append_to(band);
      band.finish(corner + kTile - from);
      if (has_neighbour) zero_mirror_image(matrix);
    });
  }

  // Only loads and stores care for alignment, so the arithmetic is compiled once.
  template <class Use>
  __device__ __forceinline__ void with_matrix(Use use) const {
    if (__builtin_expect(job.aligned, true))
      use(job.matrix<kAligned>(task.matrix));
    else
      use(job.matrix<kUnaligned>(task.matrix));
  }

  __device__ Trace trace() const { return job.trace(task, strip); }

  // The first entry of this warp's strip in the task's first tile.
  __device__ int top() const { return task.row * kTile + strip * kBlock; }
  __device__ int left() const { return task.column * kTile; }

  __device__ Tile<Operand>& tile(int h, int column) const {
    return job.tile_row(task.matrix, task.row + h)[column].template as<Operand>();
  }

  template <class Update>
  __device__ __forceinline__ void for_each_slice(Update update) {
#pragma unroll 1
    for (int slice = 0; slice < task.column * Operand::kParts; ++slice) {
      update(acquire_stage().operands);
      release_stage();
    }
  }

  __device__ __forceinline__ const Stage<Operand>& acquire_stage() {
    return queues.stages.acquire().template as<Operand>();
  }

  __device__ __forceinline__ const Triangle<kStrips, Operand>& acquire_diagonal_tile() {
    trace().mark(kSummed);
    const auto& triangle = acquire_stage().triangle;
    trace().mark(kReceived);
    return triangle;
  }

  // Without the fence, the next copy can overtake this warp's last reads of the stage.
  __device__ __forceinline__ void release_stage() {
    ptx::fence_proxy_async_shared();
    queues.stages.release();
  }

  template <Fit F>
  __device__ __forceinline__ void zero_mirror_image(const Matrix<F>& matrix) const {
    matrix.band(left() + strip * kBlock, task.row * kTile).finish(task.height * kTile);
  }

  // Copies this warp's share of the diagonal tile to global memory.
  __device__ __forceinline__ void export_strip(Triangle<kStrips, Operand>& to,
                                               const Triangle<kStrips, Operand>& from) const {
    ptx::sync_warp();
#pragma unroll
    for (int k = 0; k < kStrips - 1; ++k)
      if (k < strip) copy_by_warp(to.row(strip)[k], from.row(strip)[k]);
    copy_by_warp(to.pivots[strip], from.pivots[strip]);
  }

  __device__ __forceinline__ void announce(int column) {
    queues.announce(strip, {task.matrix, task.row, task.height, job.stamp(base, column)});
  }

  // Moves all of the matrix's rows to the start of the next rung. Tasks that wait for them run to
  // their end on stale tiles, whose results that rung overwrites, and later tasks are dropped.
  __device__ __forceinline__ void give_up_rung() const {
    const uint64_t next = base + kRungStep;
    // The verdict goes first, or those tasks could reach the last row and report success.
    ptx::red_max_release(job.verdict(task.matrix), next);
#pragma unroll 1
    for (int row = ptx::lane(); row < job.schedule.rows; row += 32)
      ptx::red_max_release(job.progress(task.matrix, row), next);
  }
};

template <int Occupancy>
__device__ __forceinline__ void work(const Job& job, Shared<Occupancy>& shared, int strip) {
  Queues<Occupancy> queues{{shared.assignments}, {shared.stages}, {shared.announcements}};
  while (true) {
    const Assignment& assignment = queues.assignments.acquire();
    const auto [task, rung, base] = assignment.order;
    if (task.kind == Task::kStop) return queues.announce(strip, {});
    if (task.kind == Task::kPause)
      queues.assignments.release();
    else if (rung == kFast)
      Worker<Occupancy, Rounded>{job, shared, queues, strip, task, rung, base}.finish(assignment);
    else
      Worker<Occupancy, Split>{job, shared, queues, strip, task, rung, base}.finish(assignment);
  }
}

}  // namespace dataflow
