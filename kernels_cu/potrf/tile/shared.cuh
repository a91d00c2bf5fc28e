// The tile kernel's shared memory: the pipelines between its warps, and the consumers' scratch.
//
//                      +-> input producer ------ budgets ---------------------+
//                      |         | inputs                                     v
//   scheduler - tasks -+         v                       +--- results --> 4 epilogue warps
//                      |    4 consumers -----------------+
//                      |         ^                       +--- signals --> signal warp
//                      |         | stages, arrivals
//                      +-> operand producer
#pragma once
#include "job.cuh"
#include "pipeline.cuh"

namespace dataflow {

// Both kinds of warp take one strip of each of a task's tiles.
constexpr int kConsumerWarps = kStrips, kEpilogueWarps = kStrips;

// A task reads these tile rows: operand 0 is the row of its column's diagonal tile, and the
// others are its own.
constexpr int kOperands = 1 + kHeight;

__device__ inline int operand_row(const Task& task, int operand) {
  return operand == 0 ? max(task.column, 0) : task.row + operand - 1;
}

struct ScheduledTask {
  Task task;
  Rung rung;
  uint64_t base;              // That rung's first stamp.
  int tile_indices[kHeight];  // Where each of its tiles goes in Job::tiles.
};

struct TaskInput : ScheduledTask {
  FloatTile tiles[kHeight];
  float scales[kOperands][kTile];
};

// A task's stages are the slices left of its column, in order, and then the diagonal tile.
template <class Operand>
union Stage {
  Slice<Operand> operands[kOperands];
  DiagonalTile<Operand> diagonal;
};

// Says that one more column of blocks of the diagonal tile is in its stage. On the fast rung, whose
// trsm needs only the pivots' inverses, a fifth brings their factors.
struct Arrival {};

// Asks that the stamps of `height` rows be raised. No rows: no more tasks.
struct Signal {
  int matrix, row, height;
  uint64_t stamp;
};

// A task's tiles of L, still scaled.
struct TaskResult {
  FloatTile tiles[kHeight];
  float unscale[kHeight][kTile];
  ScheduledTask scheduled;
  bool sound[kStrips];  // Whether each strip's pivot, if it has one, suits the rung.
};

// On the fast rung, a result holds this in the place of each block left of the diagonal.
struct SolvedBlock {
  Rounded operand;
  Residual residual;
};

// What the fast rung's test of a task needs.
struct alignas(16) ResidualBudget {
  float scales[kOperands][kTile];
  float block_sum;  // The most that is allowed. NaN if the matrix cannot stay in any case.

  __device__ Weights weights(int operand, int strip) const {
    return Weights(scales[operand] + strip * kBlock);
  }
};

// The slot, the number of slots, and the numbers of producing and consuming warps.
using Tasks = Pipeline<ScheduledTask, 1, 1, 2>;
using Inputs = Pipeline<TaskInput, 1, 1, kConsumerWarps>;
using Budgets = Pipeline<ResidualBudget, 2, 1, kEpilogueWarps>;
using Stages = Pipeline<AnyRung<Stage>, 5, 1, kConsumerWarps>;
using Arrivals = Pipeline<Arrival, 2 * kStrips, 1, kConsumerWarps>;
using Signals = Pipeline<Signal, 2, kConsumerWarps, 1>;
using Results = Pipeline<TaskResult, 1, kConsumerWarps, kEpilogueWarps>;

// The diagonal tile that the consumers are factoring.
template <class Operand>
struct OwnDiagonal : Triangle<kStrips, Operand> {
  // What each block was solved from. Its residual waits until the critical path has moved on.
  float4 unsolved[triangular(kStrips - 1)][2][32];

  __device__ void keep_unsolved(int strip, int k, const Fragment& block) {
    for (int r = 0; r < 2; ++r) unsolved[triangular(strip - 1) + k][r][ptx::lane()] = block.quad(r);
  }
  __device__ Fragment kept_unsolved(int strip, int k) const {
    Fragment block;
    for (int r = 0; r < 2; ++r)
      block.set_quad(r, unsolved[triangular(strip - 1) + k][r][ptx::lane()]);
    return block;
  }
};

struct Shared {
  Stages stages;
  AnyRung<OperandTile> neighbour;  // The tile left of the diagonal one, which it updates.
  AnyRung<OwnDiagonal> diagonal;
  PivotScratch scratch[kStrips];
  Inputs inputs;
  Budgets budgets;
  Results results;
  Tasks tasks;
  Arrivals arrivals;
  Signals signals;
};
static_assert(sizeof(Shared) <= limits::kSharedBytes);

}  // namespace dataflow
