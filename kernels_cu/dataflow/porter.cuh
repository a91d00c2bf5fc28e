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

  // The tiles below a diagonal tile share out the zeros to its right, by whole rows.
  __device__ __forceinline__ void zero_share(int matrix, int row, int column) const {
    const Site site = job.site(matrix, column, column + 1);
    const int tiles = job.schedule.rows - column - 1, own = row - column - 1;
    const int end = (own + 1) * kTile / tiles;
#pragma unroll 1
    for (int i = own * kTile / tiles; i < end; ++i)
      if (i % kPorters == index) write_zeros(job.output + site.offset + i * job.n, job.n - site.left);
  }
};

}  // namespace dataflow
