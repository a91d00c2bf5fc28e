// The arguments of the tile kernel, and the counters through which its blocks talk.
#pragma once
#include "../ladder.cuh"
#include "../residual.cuh"
#include "sheet.cuh"
#include "tile.cuh"

namespace dataflow {

struct Counter {
  uint64_t value;
  char padding[120];  // A cache line each, so that polling one does not slow the next.
};

// Progress is a stamp: from the high bits down, the launch's epoch, the rung, and a count of tile
// columns. Stamps only rise, so an old one reads as "nothing yet" and no launch has to clear it.
// A diagonal tile is announced twice: half a column early, when it is blanked, and when factored.
constexpr uint64_t kEpoch = uint64_t(1) << 32, kRungStep = 1 << 24;
constexpr int kColumnStep = 2, kBlankedToFactored = 1;

// What one launch counts.
struct Tally {
  Counter retired;          // Tickets whose tasks have ended, or were dropped.
  Counter passed[kLifted];  // On each rung, the strips of tasks that did not fail.
};

struct Tickets {
  Counter drawn;     // With the epoch in its high half.
  Tally tallies[2];  // Odd and even epochs take turns, and each zeroes the other's.
};

// The arguments of one launch.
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
  AnyRung<Tile>* tiles;
  Tickets* tickets;
  Counter* stamps;  // The latest failure's, and then one for each tile row of each matrix.
  History history;
  ResidualLimits limits;

  // What is factored: the input, less any earlier panels' updates.
  __device__ const float* source() const { return first > 0 ? output : input; }

  // From here on, rows and columns count from the panel's corner.
  __device__ float diagonal(int matrix, int entry) const {
    const int row = first + entry;
    return row < n ? input[(int64_t(matrix) * n + row) * n + row] : 0.0f;
  }

  __device__ Site site(int matrix, int row, int column) const {
    const int top = first + row * kTile, left = first + column * kTile;
    return {(int64_t(matrix) * n + top) * n + left, top, left, n};
  }

  // A tile's index in `tiles`.
  __device__ int home(int matrix, int row, int column) const {
    return matrix * schedule.tiles_before(schedule.rows) + schedule.tiles_before(row) + column;
  }

  // In a traced build, a record for each strip of each tile follows the tiles.
  __device__ Trace trace(int tile, int strip) const {
    if (!kTraced) return {};
    auto* records = reinterpret_cast<TraceRecord*>(tiles + home(schedule.batch, 0, 0));
    return {records + tile * kStrips + strip};
  }

  __device__ uint64_t* progress(int matrix, int row) const {
    return &stamps[1 + matrix * ceil_div(n, kTile) + first / kTile + row].value;
  }

  // The start of the rung to which any matrix last climbed.
  __device__ uint64_t* failure() const { return &stamps->value; }

  __device__ Tally& tally(uint64_t stamp) const { return tickets->tallies[stamp / kEpoch % 2]; }

  // Run by a whole warp. Nobody waits for the count of the launch's last rung.
  __device__ void count_passed(Rung rung, uint64_t base, int strips) const {
    if (rung < top && ptx::lane() == 0) ptx::red_add_relaxed(&tally(base).passed[rung].value, strips);
  }

  // The last row's progress also says which rung its matrix is on.
  __device__ uint64_t* verdict(int matrix) const { return progress(matrix, schedule.rows - 1); }

  // What a row's progress reaches with its tile in `column`, on the rung that began at `base`.
  __device__ uint64_t stamp(uint64_t base, int column) const {
    return base + kColumnStep * (first / kTile + column + 1);
  }
};

}  // namespace dataflow
