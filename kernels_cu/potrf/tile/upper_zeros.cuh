// The zeros of the upper triangle's whole tiles.
//
// They are half of what a launch writes. Its last tasks leave memory and most thread blocks idle,
// so as many zeros as fit there are left until then. Tasks write the others as they go.
#pragma once
#include "shared.cuh"

namespace dataflow {

// Those beside one diagonal tile: to its right, or to its left if the factor is column-major.
class UpperZeros {
 public:
  __device__ __forceinline__ UpperZeros(const Job& job, int matrix, int row) : n_(job.n) {
    const bool to_left = traits::kLikeLapack && job.by_columns;
    const Place place = job.place(matrix, row, to_left ? 0 : row + 1);
    first_ = job.output + place.offset;
    rows_ = min(kTile, n_ - place.top);
    length_ = to_left ? place.top : n_ - place.left;
  }

  // Starts one of several equal shares of the rows.
  __device__ __forceinline__ void write(int share, int shares, const Shared& shared) const {
    int i = share * rows_ / shares + ptx::lane() % ZeroWriter::kRowsAtOnce;
#pragma unroll 1
    for (; i < (share + 1) * rows_ / shares; i += ZeroWriter::kRowsAtOnce)
      shared.zeros.start(first_ + i * n_, max(length_, 0));
    ptx::sync_warp();
  }

 private:
  float* first_;
  int n_, rows_, length_;
};

// The tiles below a diagonal tile share out its zeros. By columns, the tiles to its left do.
__device__ __forceinline__ void write_early_zeros(const Job& job, const Task& task,
                                                  const Shared& shared) {
  const bool to_left = traits::kLikeLapack && job.by_columns;
  const int row = to_left ? task.row : task.column, below = task.column + 1;
  if (task.matrix * job.schedule.columns + row >= job.early_zeros) return;
  UpperZeros(job, task.matrix, row)
      .write(to_left ? task.column : task.row - below,
             to_left ? task.row : job.schedule.rows - below, shared);
}

// Draws shares of the rest from `drawn`, until none is left.
__device__ __forceinline__ void write_late_zeros(const Job& job, Counter& drawn,
                                                 const Shared& shared) {
  const int columns = job.schedule.columns, shares = min(max(job.schedule.rows / 2, 4), 32);
  while (true) {
    const int share = drawn.draw(), tile = job.early_zeros + share / shares;
    shared.zeros.wait();
    if (tile >= job.schedule.batch * columns) return;
    UpperZeros(job, tile / columns, tile % columns).write(share % shares, shares, shared);
  }
}

}  // namespace dataflow
