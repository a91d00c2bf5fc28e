// The warps that write finished tiles to the output, and the zeros of the upper triangle.
#pragma once
#include "shared.cuh"

namespace dataflow {

constexpr int kPorters = 4;

// Each porter takes an equal share of every tile's rows.
struct Porter {
  static constexpr int kRows = kTile / kPorters;

  const Job& job;
  const int index;

  __device__ __forceinline__ void run(Shipments::Consumer shipments,
                                      Allowances::Consumer allowances) const {
    prefetch_corner();
    while (true) {
      Shipment& shipment = shipments.acquire();
      const Task task = shipment.order.task;
      const Rung rung = shipment.order.rung;
      if (task.kind == Task::kStop) return;
      bool sound = shipment.sound[index];
      if (rung == kFast) {
        sound &= unpack_and_test(shipment, task, allowances.acquire());
        allowances.release();
      }
      if (__builtin_expect(ptx::vote_any(!sound) && rung < kTopRung, false))
        give_up_rung(task.matrix, shipment.order.base);
      else
        job.count_passed(rung, shipment.order.base, 1);
      task.for_each_tile([&](int h, int row, int column) {
        const Site site = job.site(task.matrix, row, column);
        Sheet& sheet = shipment.sheets[h];
        if (job.aligned)
          sheet.deliver<float4, kRows>(job.output, site, index * kRows, shipment.unscale[h]);
        else
          sheet.deliver<float, kRows>(job.output, site, index * kRows, shipment.unscale[h]);
        if (job.history.halves && task.kind == Task::kPlain)
          record(sheet, site, task.matrix, shipment.unscale[h], rung == kFast ? 1 : 2);
      });
      shipments.release();
      task.for_each_tile([&](int, int row, int column) {
        if (row > column) zero_share(task.matrix, row, column);
      });
    }
  }

 private:
  // Leaves each solved block in FP32, and returns whether this lane found its residual allowed.
  __device__ __forceinline__ bool unpack_and_test(Shipment& shipment, const Task& task,
                                                  const Allowance& allowance) const {
    const bool diagonal = task.kind == Task::kDiagonal;
    const Sheet::Strip strips[] = {shipment.sheets[0].strip(index), shipment.sheets[1].strip(index)};
    const Weights rows[] = {allowance.weights(1, index), allowance.weights(2 - diagonal, index)};
    const int widths[] = {task.column < 0 ? 0 : kStrips, diagonal ? index : task.height > 1 ? kStrips : 0};
    float worst = 0;
#pragma unroll 1
    for (int k = 0; k < kStrips; ++k) {
      Block blocks[kHeight];
      for (int h = 0; h < kHeight; ++h) {
        const auto [operand, residual] = bit_cast<SolvedBlock>(strips[h].load(k));
        const float sum = residual.largest_sum(rows[h], allowance.weights(diagonal * h, k));
        worst = larger(worst, k < widths[h] ? sum : 0);
        blocks[h] = operand.parts[0].widened();
      }
      for (int h = 0; h < kHeight; ++h)
        if (k < widths[h]) strips[h].store(k, blocks[h]);
    }
    ptx::sync_warp();
    return worst <= allowance.block_sum;
  }

  // Moves all of the matrix's rows to the start of the next rung. Tasks that wait for them run to
  // their end on stale tiles, whose results that rung overwrites, and later tasks are dropped.
  __device__ __forceinline__ void give_up_rung(int matrix, uint64_t base) const {
    const uint64_t next = base + kRungStep;
    if (ptx::lane() == 0) ptx::red_max_release(job.failure(), next);
#pragma unroll 1
    for (int row = ptx::lane(); row < job.schedule.rows; row += 32)
      ptx::red_max_release(job.progress(matrix, row), next);
  }

  // The critical path starts with these tiles, and their tickets are still being drawn.
  __device__ __forceinline__ void prefetch_corner() const {
    const Site site = job.site(blockIdx.x, 0, 0);
    const int row = index * kRows + ptx::lane() / 2, column = ptx::lane() % 2 * 32;
    if (blockIdx.x < job.schedule.group && column <= row && site.top + row < job.n)
      ptx::prefetch_l2(job.source() + site.offset + row * job.n + column);
  }

  __device__ __forceinline__ void record(Sheet& sheet, const Site& site, int matrix,
                                         const float* unscale, int parts) const {
    const int column = ptx::lane() % 16 * 4;
#pragma unroll 4
    for (int pair = 0; pair < kRows; pair += 2) {
      const int row = index * kRows + pair + ptx::lane() / 16;
      job.history.record(matrix, parts, site.top + row, site.left + column,
                         sheet.at<float4>(row, column), unscale[row]);
    }
  }

  // The tiles below a diagonal tile share out the zeros to its right. Each takes its mirror image,
  // unless that would cut sectors in two; then it takes whole rows.
  __device__ __forceinline__ void zero_share(int matrix, int row, int column) const {
    if (job.aligned) {
      const Site site = job.site(matrix, column, row);
      const int across = ptx::lane() % 16 * 4;
      float* to = job.output + site.offset + (index * kRows + ptx::lane() / 16) * job.n + across;
#pragma unroll
      for (int i = 0; i < kRows; i += 2)
        ptx::st_cs_if(site.left + across < job.n, to + i * job.n, float4{});
    } else {
      const Site site = job.site(matrix, column, column + 1);
      const int tiles = job.schedule.rows - column - 1, own = row - column - 1;
      const int end = (own + 1) * kTile / tiles;
#pragma unroll 2
      for (int i = own * kTile / tiles + (index + row) % kPorters; i < end; i += kPorters)
        write_zeros(job.output + site.offset + i * job.n, job.n - site.left);
    }
  }
};

}  // namespace dataflow
