// A warp that copies its share of one side's squares. What lies outside the matrix lands as zero.
#pragma once
#include "ring.cuh"

namespace gemm {

// `height` rows of a matrix, between two columns.
struct Band {
  const BlockAccess& access;
  int matrix, top, height, first, end;
};

// The left side's squares fill a slot as they are, and the right side's have yet to be split.
template <State To>
struct Copier : Station<kEmpty, To> {
  int share;

  // acquire(column) waits for the slot, and returns the slice's first square that is of any use.
  template <class Acquire>
  __device__ __forceinline__ void copy(const Batch& batch, const Band& band, Acquire acquire) {
    band.access.aligned ? copy<float4>(batch, band, acquire) : copy<float>(batch, band, acquire);
  }

 private:
  template <class Unit, class Acquire>
  __device__ __forceinline__ void copy(const Batch& batch, const Band& band, Acquire acquire) {
    constexpr int kWidth = sizeof(Unit) / sizeof(float);  // And the lines of one instruction.
    const BlockAccess& access = band.access;
    const int own_line = ptx::lane() * kWidth / kSlice, own_entry = ptx::lane() * kWidth % kSlice;
    const int top = band.top + share * kSlice;
    const int line = (access.by_columns ? band.first : top) + own_line;
    const int entry = (access.by_columns ? top : band.first) + own_entry;
    const float* first_run = access.moved.entry(batch, band.matrix, line, 0) +
                             (access.backwards ? 1 - kWidth - entry : entry);
    // Single entries land as the float4 that holds them would.
    const int flip = kWidth == 1 && access.backwards ? 3 : 0;
    const int place = hint::opaque(Square::place(own_line, own_entry ^ flip));
    const int64_t step = kWidth * access.moved.rows.stride;
    int lines = access.moved.rows.size - line, entries = access.moved.columns.size - entry;

#pragma unroll 1
    for (int column = band.first; column < band.end; column += kSlice) {
      const int first_square = acquire(column);
      Slot& slot = this->slot();
      Square* squares = To == kFull ? slot.left : slot.landed;
      const float* run = first_run;
#pragma unroll 1
      for (int down = 0; share * kSlice + down < band.height; down += kCopiers * kSlice) {
        const int square = share + down / kSlice;
        const bool has_entries = entries > (access.by_columns ? down : 0);
        const int inside = has_entries ? lines - (access.by_columns ? 0 : down) : 0;
        const float* from = run;
        run += kCopiers * kDepth * access.descent;
        if (square < first_square) continue;
        float* to = squares[square].entries;
        float* places[] = {to + place, to + (place ^ kBlock)};
#pragma unroll
        for (int i = 0; i < kSlice; i += kWidth, from += step)
          ptx::cp_async_shared_or_zero(
              i < inside, (Unit*)(places[Square::is_swapped(i)] + i * kSlice), (const Unit*)from);
      }
      this->release();
      first_run += kDepth * access.advance;
      lines -= access.by_columns ? kSlice : 0, entries -= access.by_columns ? 0 : kSlice;
    }
  }
};

using LeftCopier = Copier<kFull>;
using RightCopier = Copier<kLanded>;

// acquire(column) waits for each slot.
template <class Job, class Acquire>
__device__ __forceinline__ void copy_right(const Job& job, const Task& task, RightCopier& copier,
                                           Acquire acquire) {
  const Band band = {job.right_side(), task.matrix, task.left, task.width, task.first, task.end};
  copier.copy(job.batch(), band, [&](int column) {
    acquire(column);
    return job.first_square(task, column);
  });
}

}  // namespace gemm
