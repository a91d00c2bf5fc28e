// What the tile kernel has to do, and in which order.
//
// The matrix is cut into square tiles, and a task finishes one. The task just below the diagonal
// also finishes the diagonal tile to its right, which leaves the critical path one hand-off a
// column. Tasks are numbered so that each needs only earlier ones: column by column, except that a
// diagonal task, which takes longest, comes as early as the column before. For six tile rows, with
// a star on the diagonal tasks:
//
//   0*
//   1*  1*
//   2   3*  3*
//   4   7   8*  8*
//   5   9  11  12* 12*
//   6  10  13  14  15* 15*
//
// A launch ends with its last diagonal task's stores. So where thread blocks are to spare, a last
// task, its twin, solves the same tile to the same bits, and tests and stores it in the meantime.
#pragma once
#include "../../common/fragment.cuh"

namespace dataflow {

// A tile's rows, and its columns, come in one or two sections of four blocks.
constexpr int kStrips = card::kTileStrips, kSection = 4, kSections = kStrips / kSection;
constexpr int kTile = kStrips * kBlock;

struct Task {
  enum Kind {
    kStop,  // Ends a rung. Once it is taken, the thread block's earlier tasks are finished.
    kPlain,
    kDiagonal,  // Goes on to tile (row, row).
  } kind;
  int matrix;
  int row, column;  // The task that has only tile (0, 0) has column -1.
};

// The first `columns` tile columns of a batch of matrices that are `rows` tiles high.
struct Schedule {
  int batch, rows, columns;
  int group;  // Matrices that advance together.
  int band;   // Rows that advance together. Both keep operands in L2.
  bool twin;  // Only for whole matrices, whose factors do not overwrite them.

  // Finished tiles are packed row by row.
  __host__ __device__ int tiles_before(int row) const {
    return row <= columns ? triangular(row) : triangular(columns) + (row - columns) * columns;
  }

  // Nobody reads a matrix's last diagonal tile, so it needs no place of its own.
  __host__ __device__ int tiles_kept() const { return tiles_before(rows) - (rows == columns); }

  // A task for each tile below the diagonal, and one for tile (0, 0).
  __host__ __device__ int tasks_per_matrix() const {
    return tiles_before(rows) - columns + 1 + twin;
  }

  __device__ Task task(int ticket) const {
    const int first = ticket / (group * tasks_per_matrix()) * group;
    const int members = min(group, batch - first);
    ticket -= first * tasks_per_matrix();

    const int matrix = first + ticket % members;
    int index = ticket / members - 1;
    if (index < 0) return {Task::kDiagonal, matrix, 0, -1};
    if (twin && index == triangular(rows - 1)) return {Task::kPlain, matrix, rows - 1, rows - 2};
    if (index >= top_band_before(columns)) {
      index -= top_band_before(columns);
      const int top = top_band() + index / (band * columns) * band, height = min(band, rows - top);
      index %= band * columns;
      return {Task::kPlain, matrix, top + index % height, index / height};
    }
    if (index-- == 0) return tile_task(matrix, 1, 0);
    int column = 0;
    for (int end = columns; end - column > 1;) {
      const int middle = (column + end) / 2;
      (index >= top_band_before(middle) ? column : end) = middle;
    }
    index -= top_band_before(column);
    const bool looks_ahead = column + 1 < columns;
    if (looks_ahead && index == 1) return tile_task(matrix, column + 2, column + 1);
    return tile_task(matrix, column + 2 + index - (looks_ahead && index > 1), column);
  }

 private:
  __device__ Task tile_task(int matrix, int row, int column) const {
    return {row == column + 1 && row < columns ? Task::kDiagonal : Task::kPlain, matrix, row,
            column};
  }

  // The top band holds all diagonal tiles, since every row needs them.
  __device__ int top_band() const { return max(band, columns); }

  // Its tiles that are below the diagonal and left of `column`.
  __device__ int top_band_before(int column) const {
    return column * top_band() - triangular(column);
  }
};

}  // namespace dataflow
