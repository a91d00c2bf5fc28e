// What the tile kernel has to do, and in which order.
//
// The matrix is cut into 64x64 tiles. A task finishes two tiles of one column; the task
// just below the diagonal also finishes the diagonal tile to its right, which leaves the
// critical path one hand-off a column. Tasks are numbered so that each needs only earlier ones.
// For five tile rows, with a star on the diagonal tasks:
//
//   0*
//   1*  1*
//   2   4*  4*
//   2   5   6*  6*
//   3   5   7   8*  8*
#pragma once
#include "../../common/fragment.cuh"

namespace dataflow {

constexpr int kStrips = 4;
constexpr int kTile = kStrips * kBlock;
constexpr int kHeight = 2;  // Tiles in a plain task. They share an operand, which spares L2.

struct Task {
  enum Kind {
    kStop,
    kPause,  // Does nothing. Once it is taken, the thread block's earlier tasks are finished.
    kPlain,
    kDiagonal,  // Goes on to tile (row, row).
  } kind;
  int matrix;
  int row, column;  // Of its first tile. The task that has only tile (0, 0) has column -1.
  int height;       // Less than kHeight on the diagonal, and at the foot of a band.

  // Where its tile h is.
  __device__ int row_of(int h) const { return kind == kDiagonal ? row : row + h; }
  __device__ int column_of(int h) const { return kind == kDiagonal ? column + h : column; }

  // Calls `visit(h, row, column)`.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(Visit visit) const {
#pragma unroll 1
    for (int h = column < 0; h < (kind == kDiagonal ? 2 : height); ++h)
      visit(h, row_of(h), column_of(h));
  }
};

// The first `columns` tile columns of a batch of matrices that are `rows` tiles high.
struct Schedule {
  int batch, rows, columns;
  int group;  // Matrices that advance together.
  int band;   // Rows that advance together; no fewer than `columns`. Both keep operands in L2.

  // Finished tiles are packed row by row.
  __host__ __device__ int tiles_before(int row) const {
    return row <= columns ? triangular(row) : triangular(columns) + (row - columns) * columns;
  }

  // Step c finishes column c of the top band, and the next diagonal tile. The first step is -1.
  __host__ __device__ int has_diagonal(int step) const { return step + 1 < columns; }

  // The plain tasks in columns that have 1, 2, ... `tiles` tiles below the diagonal task.
  static __host__ __device__ int staircase(int tiles) {
    const int whole = tiles / kHeight;
    return tiles < 0 ? 0 : kHeight * triangular(whole) + tiles % kHeight * (whole + 1);
  }

  __host__ __device__ int tasks_before(int step) const {
    return step < 0 ? 0 : 1 + step + staircase(band - 2) - staircase(band - 2 - step);
  }

  __host__ __device__ int tasks_in_top_band() const {
    return tasks_before(columns - 1) + ceil_div(band - columns, kHeight);
  }

  // The tasks in each column of a lower band.
  __host__ __device__ int tasks_from(int top) const {
    return ceil_div(rows - top < band ? rows - top : band, kHeight);
  }

  int tasks_per_matrix() const {
    int tasks = tasks_in_top_band();
    for (int top = band; top < rows; top += band) tasks += columns * tasks_from(top);
    return tasks;
  }

  __device__ Task task(int ticket, int per_matrix) const {
    const int first = ticket / (group * per_matrix) * group;
    const int members = min(group, batch - first);
    ticket -= first * per_matrix;

    const int matrix = first + ticket % members;
    int index = ticket / members, step = -1, top = 0, row;
    if (index < tasks_in_top_band()) {
      for (int end = columns; end - step > 1;) {
        const int middle = (step + end) / 2;
        (index >= tasks_before(middle) ? step : end) = middle;
      }
      index -= tasks_before(step) + has_diagonal(step);
      if (index < 0) return {Task::kDiagonal, matrix, step + 1, step, 1};
      row = step + 1 + has_diagonal(step) + index * kHeight;
    } else {
      index -= tasks_in_top_band();
      for (top = band; index >= columns * tasks_from(top); top += band)
        index -= columns * tasks_from(top);
      step = index / tasks_from(top), row = top + index % tasks_from(top) * kHeight;
    }
    return {Task::kPlain, matrix, row, step, min(kHeight, min(top + band, rows) - row)};
  }
};

}  // namespace dataflow
