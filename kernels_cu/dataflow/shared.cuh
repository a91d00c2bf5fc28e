// The tile kernel's shared memory: the queues between its warps, and the workers' own room.
#pragma once
#include "job.cuh"
#include "ring.cuh"

namespace dataflow {

// A task reads these tile rows: operand 0 is the row of its column's diagonal tile, and the
// others are its own.
constexpr int kOperands = 1 + kHeight;

struct Order {
  Task task;
  Rung rung;
  uint64_t base;  // The stamp at which that rung began.
};

struct Assignment {
  alignas(16) float scales[kOperands][kTile];
  Order order;
};

// A task's stages are the slices left of its column, in order, and then the diagonal tile.
template <class Operand>
union Stage {
  Slice<Operand> operands[kOperands];
  Triangle<kStrips, Operand> triangle;
};

// Says that the tiles of `height` rows are in memory up to some stamp. No rows: no more tasks.
struct Announcement {
  int matrix, row, height;
  uint64_t stamp;
};

using Assignments = Ring<Assignment, 1>;
using Announcements = Ring<Announcement, 2>;

// One block on a multiprocessor has the most registers for the critical path. Two hide each
// other's waits, which pays when there is work enough.
template <int Occupancy>
using Stages = Ring<AnyRung<Stage>, Occupancy == 1 ? 7 : 3>;

template <int Occupancy>
struct Shared {
  Stages<Occupancy> stages;
  AnyRung<Tile> neighbour;  // The tile left of the diagonal one, on its way to update it.
  AnyRung<Tile> diagonal;
  PivotScratch scratch;
  Assignments assignments;
  Announcements announcements;
};

// A worker warp's ends of the block's queues.
template <int Occupancy>
struct Queues {
  Assignments::Consumer assignments;
  typename Stages<Occupancy>::Consumer stages;
  Announcements::Producer announcements;

  // Once all four warps have called this, the announcer gets the news.
  __device__ __forceinline__ void announce(int strip, const Announcement& news) {
    Announcement& slot = announcements.acquire();
    // The first and the last warp each announce from the critical path; a middle one never does.
    if (strip == 1 && ptx::lane() == 0) slot = news;
    announcements.release();
  }
};

}  // namespace dataflow
