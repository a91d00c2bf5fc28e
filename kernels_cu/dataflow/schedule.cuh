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
  int height;       // Less than kHeight on the diagonal, and at the foot of a column.
};

// The first `columns` tile columns of a batch of matrices that are `rows` tiles high.
struct Schedule {
  int batch, rows, columns;
  int group;  // Matrices that advance together.

  // Finished tiles are packed row by row.
  __host__ __device__ int tiles_before(int row) const {
    return row <= columns ? triangular(row) : triangular(columns) + (row - columns) * columns;
  }

  // Step c finishes column c, and the diagonal tile of column c + 1. The first step is -1.
  __host__ __device__ int has_diagonal(int step) const { return step + 1 < columns; }
  __host__ __device__ int tasks_in(int step) const {
    const int plain = step < 0 ? 0 : rows - step - 1 - has_diagonal(step);
    return has_diagonal(step) + ceil_div(plain, kHeight);
  }

  int tasks_per_matrix() const {
    int tasks = 0;
    for (int step = -1; step < columns; ++step) tasks += tasks_in(step);
    return tasks;
  }

  __device__ Task task(int ticket, int per_matrix) const {
    const int first = ticket / (group * per_matrix) * group;
    const int members = min(group, batch - first);
    ticket -= first * per_matrix;

    const int matrix = first + ticket % members;
    int index = ticket / members, step = -1;
    while (index >= tasks_in(step)) index -= tasks_in(step++);

    if (index < has_diagonal(step)) return {Task::kDiagonal, matrix, step + 1, step, 1};
    const int row = step + 1 + has_diagonal(step) + (index - has_diagonal(step)) * kHeight;
    return {Task::kPlain, matrix, row, step, min(kHeight, rows - row)};
  }
};

}  // namespace dataflow
