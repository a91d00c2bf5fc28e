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

  __device__ __forceinline__ void run(Shipments::Consumer shipments) const {
    prefetch_corner();
    while (true) {
      Shipment& shipment = shipments.acquire();
      const Task task = shipment.task;
      if (task.kind == Task::kStop) return;
      task.for_each_tile([&](int h, int row, int column) {
        const Site site = job.site(task.matrix, row, column);
        Sheet& sheet = shipment.sheets[h];
        if (job.aligned)
          sheet.deliver<float4, kRows>(job.output, site, index * kRows, shipment.unscale[h]);
        else
          sheet.deliver<float, kRows>(job.output, site, index * kRows, shipment.unscale[h]);
        if (job.history.halves && task.kind == Task::kPlain)
          record(sheet, site, task.matrix, shipment.unscale[h], shipment.rung == kFast ? 1 : 2);
      });
      shipments.release();
      task.for_each_tile([&](int, int row, int column) {
        if (row > column) zero_share(task.matrix, row, column);
      });
    }
  }

 private:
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
