// The tile kernel's shared memory: the queues between its warps, and the workers' own room.
#pragma once
#include "job.cuh"
#include "ring.cuh"

namespace dataflow {

// One block on a multiprocessor has the registers to run the critical path without spills. Two
// hide each other's waits, which pays when there is work enough.
template <bool Aligned, int Occupancy>
struct Config {
  static_assert(Occupancy == 1 || Occupancy == 2);
  static constexpr bool kAligned = Aligned;
  static constexpr int kOccupancy = Occupancy;
  static constexpr int kStages = Occupancy == 1 ? 7 : 3;
};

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
using Announcements = Ring<Announcement, 2>;
template <class Config>
using Stages = Ring<Stage, Config::kStages>;

template <class Config>
struct Shared {
  Stages<Config> stages;
  Tile neighbour;  // The tile left of the diagonal one, on its way to update it.
  Triangle<kStrips> triangle;
  PivotScratch scratch;
  Assignments assignments;
  Announcements announcements;
};

}  // namespace dataflow
