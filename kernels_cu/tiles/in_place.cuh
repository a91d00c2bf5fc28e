// Factoring in place, under traits::kLikeLapack.
//
// A task reads its own tiles before it writes them, and no task reads the upper triangle. Only the
// scales come from entries that another task may have overwritten, so a launch ahead notes those.
#pragma once
#include "../arch/launch.cuh"
#include "infinite_diagonal.cuh"

namespace dataflow {

// A warp takes 32 rows. The job must have no notes yet, so that it reads the input.
__global__ void __launch_bounds__(32) note_rows(const __grid_constant__ Job job, RowNote* notes) {
  const unsigned shares = ceil_div(job.n, 32);
  const int matrix = blockIdx.x / shares, top = blockIdx.x % shares * 32, row = top + ptx::lane();
  RowNote note = {job.diagonal(matrix, row), 0};
  const bool any_infinite = ptx::vote_any(!(fabsf(note.diagonal) <= FLT_MAX));
#pragma unroll 1
  for (int i = 0; any_infinite && i < 32; ++i) {
    if (fabsf(ptx::shfl(note.diagonal, i)) <= FLT_MAX) continue;
    const float scale = scale_of_infinite_row(job, matrix, top + i);
    if (ptx::lane() == i) note.infinite_scale = scale;
  }
  if (row < job.n) notes[int64_t(matrix) * job.n + row] = note;
}

// The notes follow the stamps, which all of a batch's panels share.
inline void prepare_in_place(const Device& device, Job& job) {
  const int batch = job.schedule.batch;
  auto* notes = reinterpret_cast<RowNote*>(job.stamps + stamp_count(batch, job.n));
  if (job.first == 0) device.launch<note_rows, char>(batch * ceil_div(job.n, 32), 32, job, notes);
  job.notes = notes;
}

}  // namespace dataflow
