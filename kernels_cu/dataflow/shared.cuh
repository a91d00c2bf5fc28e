// The tile kernel's shared memory: the queues between its warps, and the workers' own room.
#pragma once
#include "job.cuh"
#include "ring.cuh"

namespace dataflow {

constexpr int kStages = 3;

// A task reads these tile rows: operand 0 is the row of its column's diagonal tile, and the
// others are its own.
constexpr int kOperands = 1 + kMaxHeight;

struct Assignment {
  alignas(16) float scales[kOperands][kTile];
  Task task;
  uint64_t epoch;
};

// A task's stages are the slices left of its column, in order, and then the diagonal tile.
union Stage {
  Slice operands[kOperands];
  Triangle<kStrips> triangle;
};

// Says that the tiles of `height` rows are in memory up to some column. No rows: no more tasks.
struct Announcement {
  Counter* progress;
  uint64_t value;
  int height;
};

using Assignments = Ring<Assignment, 1>;
using Stages = Ring<Stage, kStages>;
using Announcements = Ring<Announcement, 2>;

struct Shared {
  Stages stages;
  Tile neighbour;  // The tile left of the diagonal one, on its way to update it.
  Triangle<kStrips> triangle;
  PivotScratch scratch;
  Assignments assignments;
  Announcements announcements;
};

}  // namespace dataflow
