// What the tile kernel has to do, and in which order.
//
// The matrix is cut into 64x64 tiles. A task finishes two tiles of one column; the task
// just below the diagonal also finishes the diagonal tile to its right, which leaves the
// critical path one hand-off a column. Tasks are numbered so that each needs only earlier ones.
#pragma once
#include "../block.cuh"

namespace dataflow {

constexpr int kStrips = 4;
constexpr int kTile = kStrips * kBlock;
constexpr int kHeight = 2;  // Tiles in a plain task. They share an operand, which spares L2.

struct Task {
  enum Kind {
    kStop,
    kPause,  // Does nothing. Once it is taken, the block's earlier tasks are finished.
    kPlain,
    kDiagonal,  // Goes on to tile (row, row).
  } kind;
  int matrix;
  int row, column;  // Of its first tile. The task that has only tile (0, 0) has column -1.
  int height;       // Less than kHeight on the diagonal, and at the foot of a band.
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
  __host__ __device__ int tasks_in(int step) const {
    const int plain = step < 0 ? 0 : band - step - 1 - has_diagonal(step);
    return has_diagonal(step) + ceil_div(plain, kHeight);
  }

  // The tasks in each column of a lower band.
  __host__ __device__ int tasks_from(int top) const {
    return ceil_div(rows - top < band ? rows - top : band, kHeight);
  }

  int tasks_per_matrix() const {
    int tasks = 0;
    for (int step = -1; step < columns; ++step) tasks += tasks_in(step);
    for (int top = band; top < rows; top += band) tasks += columns * tasks_from(top);
    return tasks;
  }

  __device__ Task task(int ticket, int per_matrix) const {
    const int first = ticket / (group * per_matrix) * group;
    const int members = min(group, batch - first);
    ticket -= first * per_matrix;

    const int matrix = first + ticket % members;
    int index = ticket / members, step = -1, top = 0;
    while (step < columns && index >= tasks_in(step)) index -= tasks_in(step++);
    if (index < has_diagonal(step)) return {Task::kDiagonal, matrix, step + 1, step, 1};

    int row = step + 1 + has_diagonal(step) + (index - has_diagonal(step)) * kHeight;
    if (step == columns) {
      for (top = band; index >= columns * tasks_from(top); top += band)
        index -= columns * tasks_from(top);
      step = index / tasks_from(top), row = top + index % tasks_from(top) * kHeight;
    }
    return {Task::kPlain, matrix, row, step, min(kHeight, min(top + band, rows) - row)};
  }
};

}  // namespace dataflow
