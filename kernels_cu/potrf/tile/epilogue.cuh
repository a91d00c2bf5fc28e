// The warps that judge a finished task, and write its tiles and their zeros to the output.
#pragma once
#include "shared.cuh"

namespace dataflow {

struct Epilogue {
  const Job& job;
  const int strip;

  __device__ __forceinline__ void run(Results::Consumer results, Budgets::Consumer budgets) const {
    prefetch_first_tile();
    while (true) {
      TaskResult& result = results.acquire();
      const Task task = result.scheduled.task;
      const Rung rung = result.scheduled.rung;
      if (task.kind == Task::kStop) return;
      bool sound = result.sound[strip];
      if (rung == kFast) {
        sound &= unpack_and_test(result, task, budgets.acquire());
        budgets.release();
      }
      if (hint::rarely(ptx::vote_any(!sound) && rung < kTopRung))
        give_up_rung(task.matrix, result.scheduled.base);
      else
        job.count_passed(rung, result.scheduled.base, 1);
      task.for_each_tile([&](int h, int row, int column) {
        const TilePlace place = job.place(task.matrix, row, column);
        FloatTile& tile = result.tiles[h];
        if (job.aligned)
          tile.store<float4, kBlock>(job.output, place, strip * kBlock, result.unscale[h]);
        else
          tile.store<float, kBlock>(job.output, place, strip * kBlock, result.unscale[h]);
        if (job.saved.halves && task.kind == Task::kPlain)
          save_operands(tile, place, task.matrix, result.unscale[h], rung);
      });
      results.release();
      task.for_each_tile([&](int, int row, int column) {
        if (row > column) write_zeros_for(task.matrix, row, column);
      });
    }
  }

 private:
  // Leaves each solved block in FP32, and returns whether this lane found its residual allowed.
  __device__ __forceinline__ bool unpack_and_test(TaskResult& result, const Task& task,
                                                  const ResidualBudget& budget) const {
    static_assert(kHeight == 2);
    const bool diagonal = task.kind == Task::kDiagonal;
    const FloatTile::Strip strips[] = {result.tiles[0].strip(strip), result.tiles[1].strip(strip)};
    const Weights rows[] = {budget.weights(1, strip), budget.weights(2 - diagonal, strip)};
    // How many solved blocks each tile has. Both go through one loop, to overlap their latencies.
    const int widths[] = {task.column < 0 ? 0 : kStrips,
                          diagonal ? strip : task.height > 1 ? kStrips : 0};
    float worst = 0;
#pragma unroll 1
    for (int k = 0; k < kStrips; ++k) {
      Fragment blocks[kHeight];
      for (int h = 0; h < kHeight; ++h) {
        const auto [operand, residual] = bit_cast<SolvedBlock>(strips[h].load(k));
        const float sum = residual.largest_sum(rows[h], budget.weights(diagonal * h, k));
        worst = larger(worst, k < widths[h] ? sum : 0);
        blocks[h] = operand.parts[0].widened();
      }
      for (int h = 0; h < kHeight; ++h)
        if (k < widths[h]) strips[h].store(k, blocks[h]);
    }
    ptx::sync_warp();
    return worst <= budget.block_sum;
  }

  // Moves all of the matrix's rows to the start of the next rung. Tasks that wait for them run to
  // their end on stale tiles, whose results that rung overwrites, and later tasks are dropped.
  __device__ __forceinline__ void give_up_rung(int matrix, uint64_t base) const {
    const uint64_t next = base + kRungStep;
    if (ptx::lane() == 0) ptx::red_max_release(job.failure(), next);
#pragma unroll 1
    for (int row = ptx::lane(); row < job.schedule.rows; row += 32)
      ptx::red_max_release(job.row_stamp(matrix, row), next);
  }

  // The critical path starts with these tiles, and their tickets are still being drawn.
  __device__ __forceinline__ void prefetch_first_tile() const {
    const TilePlace place = job.place(blockIdx.x, 0, 0);
    const int row = strip * kBlock + ptx::lane() / 2, column = ptx::lane() % 2 * 32;
    if (blockIdx.x < job.schedule.group && column <= row && place.top + row < job.n)
      ptx::prefetch_l2(job.source() + place.offset + row * job.n + column);
  }

  __device__ __forceinline__ void save_operands(FloatTile& tile, const TilePlace& place, int matrix,
                                                const float* unscale, Rung rung) const {
    const int parts = rung == kFast ? Rounded::kParts : Split::kParts;
    const int column = ptx::lane() % 16 * 4;
#pragma unroll 4
    for (int pair = 0; pair < kBlock; pair += 2) {
      const int row = strip * kBlock + pair + ptx::lane() / 16;
      job.saved.store(matrix, parts, place.top + row, place.left + column,
                      tile.at<float4>(row, column), unscale[row]);
    }
  }

  // The tiles below a diagonal tile share out the zeros to its right. Each takes its mirror image,
  // unless that would cut sectors in two; then it takes whole rows.
  __device__ __forceinline__ void write_zeros_for(int matrix, int row, int column) const {
    if (job.aligned) {
      const TilePlace place = job.place(matrix, column, row);
      const int across = ptx::lane() % 16 * 4;
      float* to = job.output + place.offset + (strip * kBlock + ptx::lane() / 16) * job.n + across;
#pragma unroll
      for (int i = 0; i < kBlock; i += 2)
        ptx::st_cs_if(place.left + across < job.n, to + i * job.n, float4{});
    } else {
      const TilePlace place = job.place(matrix, column, column + 1);
      const int tiles = job.schedule.rows - column - 1, own = row - column - 1;
      const int begin = own * kTile / tiles, end = (own + 1) * kTile / tiles;
#pragma unroll 2
      for (int i = begin + (strip + row) % kEpilogueWarps; i < end; i += kEpilogueWarps)
        write_zeros(job.output + place.offset + i * job.n, job.n - place.left);
    }
  }
};

}  // namespace dataflow
