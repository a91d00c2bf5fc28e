// The arguments of one launch of the tile kernel, and where they put things.
#pragma once
#include "../../common/residual.cuh"
#include "counters.cuh"
#include "float_tile.cuh"
#include "operand_tile.cuh"

namespace dataflow {

struct Job {
  const float* input;
  float* output;
  int n;
  bool aligned;  // Whether every row starts on a 16-byte boundary.
  int first;     // The panel's first column. Past 0, the output holds the updated panel.
  Schedule schedule;
  int tasks_per_matrix;
  Rung start, top;  // Where every matrix starts, and how far this launch may climb.
  bool resume;      // Whether earlier launches have run the starting rung.
  AnyRung<OperandTile>* tiles;
  Tickets* tickets;
  Counter* stamps;  // The latest failure's, and then one for each tile row of each matrix.
  SavedOperands saved;
  ResidualLimits limits;

  // What is factored: the input, less any earlier panels' updates.
  __device__ const float* source() const { return first > 0 ? output : input; }

  // From here on, rows and columns count from the panel's top left.
  __device__ float diagonal(int matrix, int entry) const {
    const int row = first + entry;
    return row < n ? input[(int64_t(matrix) * n + row) * n + row] : 0.0f;
  }

  __device__ TilePlace place(int matrix, int row, int column) const {
    const int top = first + row * kTile, left = first + column * kTile;
    return {(int64_t(matrix) * n + top) * n + left, top, left, n};
  }

  // A tile's index in `tiles`.
  __device__ int tile_index(int matrix, int row, int column) const {
    return matrix * schedule.tiles_before(schedule.rows) + schedule.tiles_before(row) + column;
  }

  // In a traced build, a record for each strip of each tile follows the tiles.
  __device__ Trace trace(int tile, int strip) const {
    if (!kTraced) return {};
    auto* records = reinterpret_cast<TraceRecord*>(tiles + tile_index(schedule.batch, 0, 0));
    return {records + tile * kStrips + strip};
  }

  __device__ uint64_t* row_stamp(int matrix, int row) const {
    return &stamps[1 + matrix * ceil_div(n, kTile) + first / kTile + row].value;
  }

  // The last row is in every panel, so its stamp says which rung the matrix is on.
  __device__ uint64_t* matrix_stamp(int matrix) const {
    return row_stamp(matrix, schedule.rows - 1);
  }

  // The base of the rung to which any matrix last climbed.
  __device__ uint64_t* failure() const { return &stamps->value; }

  // What a row's stamp reaches with its tile in `column`.
  __device__ uint64_t stamp(uint64_t base, int column) const {
    return base + kColumnStep * (first / kTile + column + 1);
  }

  __device__ Tally& tally(uint64_t base) const { return tickets->tallies[base / kEpoch % 2]; }

  // Run by a whole warp. Nobody waits for the count of the launch's last rung.
  __device__ void count_passed(Rung rung, uint64_t base, int strips) const {
    if (rung < top && ptx::lane() == 0)
      ptx::red_add_relaxed(&tally(base).passed[rung].value, strips);
  }
};

}  // namespace dataflow
