// The arguments of one launch of the tile kernel, and where they put things.
#pragma once
#include "../../common/residual.cuh"
#include "../../common/trace.cuh"
#include "counters.cuh"
#include "float_tile.cuh"
#include "relay.cuh"

namespace dataflow {

// With one rung, there is no climb to make or to resume.
constexpr bool kClimbs = traits::kFastRung || traits::kTopRung > kAccurate;

// What the scales need of one row of the input, if the factor overwrites it.
struct RowNote {
  float diagonal, infinite_scale;
};

inline int64_t stamp_count(int batch, int n) { return 1 + int64_t(batch) * ceil_div(n, kTile); }

struct Job {
  const float* input;
  float* output;
  int n;
  bool aligned;  // Whether every row starts on a 16-byte boundary.
  int first;     // The panel's first column. Past 0, the output holds the updated panel.
  Schedule schedule;
  Rung start, top;  // Where every matrix starts, and how far this launch may climb.
  bool resume;      // Whether earlier launches have run the starting rung.
  AnyRung<OperandTile>* tiles;
  Tickets* tickets;
  Counter* stamps;  // The latest failure's, and then one for each tile row of each matrix.
  SavedOperands saved;
  ResidualLimits limits;
  int* info;  // LAPACK's, for each matrix. Null if nobody will read it.
  bool by_columns;  // Whether the factors are stored column-major.
  int early_zeros;  // How many of the batch's diagonal tiles have their zeros written early.
  const RowNote* notes;  // Null unless the output is the input.

  __device__ bool has_late_zeros() const { return early_zeros < schedule.batch * schedule.columns; }

  // What is factored: the input, less any earlier panels' updates.
  __device__ const float* source() const { return first > 0 ? output : input; }

  __device__ int64_t start_of(int matrix) const { return int64_t(matrix) * n * n; }

  __device__ const RowNote& note(int matrix, int row) const {
    return notes[int64_t(matrix) * n + row];
  }

  __device__ float diagonal(int matrix, int entry) const {
    if (traits::kLikeLapack && notes) return entry < n ? note(matrix, entry).diagonal : 0.0f;
    return entry < n ? input[start_of(matrix) + int64_t(entry) * (n + 1)] : 0.0f;
  }

  // From here on, rows and columns are of tiles, and count from the panel's top left.
  __device__ int entry_of(int row) const { return first + row * kTile; }

  __device__ Place place(int matrix, int row, int column, int strip = 0) const {
    const int top = entry_of(row) + strip * kBlock, left = entry_of(column);
    return {(int64_t(matrix) * n + top) * n + left, top, left, n};
  }

  // Those that are not kept share the place after all the others.
  __device__ AnyRung<OperandTile>& tile(int matrix, int row, int column) const {
    const int index = schedule.tiles_before(row) + column, kept = schedule.tiles_kept();
    return tiles[index < kept ? matrix * kept + index : schedule.batch * kept];
  }

  // In a traced build, a record for each strip of each tile comes after that.
  __device__ Trace trace(int matrix, int row, int column, int strip) const {
    if (!kTraced) return {};
    auto* records = reinterpret_cast<TraceRecord*>(&tile(schedule.batch, 0, 0) + 1);
    const int tile = matrix * schedule.tiles_before(schedule.rows) + schedule.tiles_before(row);
    return {hint::settled(records + (tile + column) * kStrips + strip)};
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

  // What a row's stamp reaches with the first `blocks` columns of blocks from tile `column` on.
  __device__ uint64_t stamp(uint64_t base, int column, int blocks) const {
    return base + kBlockStep * (first / kBlock + column * kStrips + blocks);
  }

  // Of the diagonal tile in that row.
  template <class Operand>
  __device__ Relay<Operand> relay(int matrix, int row, uint64_t base) const {
    return {tile(matrix, row, row).template as<Operand>().diagonal, row_stamp(matrix, row),
            stamp(base, row, kStrips)};
  }

  __device__ Tally& tally(uint64_t base) const { return tickets->tallies[base / kEpoch % 2]; }

  // Run by a whole warp. Nobody waits for the count of the launch's last rung.
  __device__ void count_passed(Rung rung, uint64_t base, int strips) const {
    if (rung < top && ptx::lane() == 0)
      ptx::red_add_relaxed(&tally(base).passed[rung].value, strips);
  }

  __device__ void report_failure(int matrix, int top, const Fragment& factor) const;

  // Moves all of the matrix's rows to the start of the next rung. Tasks that wait for them run to
  // their end on stale tiles, whose results that rung overwrites, and later tasks are dropped.
  __device__ __forceinline__ void give_up_rung(int matrix, uint64_t base) const {
    const uint64_t next = base + kRungStep;
    if (ptx::lane() == 0) ptx::red_max_release(failure(), next);
#pragma unroll 1
    for (int row = ptx::lane(); row < schedule.rows; row += 32)
      ptx::red_max_release(row_stamp(matrix, row), next);
  }
};

}  // namespace dataflow
