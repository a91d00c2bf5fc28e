// The tile kernel's shared memory: the queues between its warps, and the workers' own room.
#pragma once
#include "job.cuh"
#include "ring.cuh"

namespace dataflow {

// A task reads these tile rows: operand 0 is the row of its column's diagonal tile, and the
// others are its own.
constexpr int kOperands = 1 + kHeight;

__device__ inline int operand_row(const Task& task, int operand) {
  return operand == 0 ? max(task.column, 0) : task.row + operand - 1;
}

struct Order {
  Task task;
  Rung rung;
  uint64_t base;       // The stamp at which that rung began.
  int homes[kHeight];  // Where each of its tiles goes in Job::tiles.
};

struct Assignment : Order {
  Sheet sheets[kHeight];
  float scales[kOperands][kTile];
};

// What the test of a task's residual needs.
struct alignas(16) Allowance {
  float scales[kOperands][kTile];
  float block_sum;  // NaN if the matrix cannot stay on the fast rung.

  __device__ Weights weights(int operand, int strip) const {
    return Weights(scales[operand] + strip * kBlock);
  }
};

// A task's stages are the slices left of its column, in order, and then the diagonal tile.
template <class Operand>
union Stage {
  Slice<Operand> operands[kOperands];
  Corner<Operand> triangle;
};

// Says that the tiles of `height` rows are in memory up to some stamp. No rows: no more tasks.
struct Announcement {
  int matrix, row, height;
  uint64_t stamp;
};

// A task's results, still scaled.
struct Shipment {
  Sheet sheets[kHeight];
  float unscale[kHeight][kTile];
  Order order;
  bool sound[kStrips];  // Whether each strip's pivot, if any, suits the rung.
};

// On the fast rung, a solved block is shipped with its residual in the place of one FP32 block.
struct SolvedBlock {
  Rounded operand;
  Residual residual;
};

template <class To, class From>
__device__ __forceinline__ To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

using Orders = Ring<Order, 1>;
using Assignments = Ring<Assignment, 1>;
using Allowances = Ring<Allowance, 2>;
using Stages = Ring<AnyRung<Stage>, 5>;
// Each says that one more column of blocks of a diagonal tile is in its stage. On the fast rung,
// whose solves need only the inverses, a fifth brings the factors.
using Arrivals = Ring<char, 2 * kStrips>;
using Announcements = Ring<Announcement, 2>;
using Shipments = Ring<Shipment, 1>;

// The diagonal tile that a block is factoring.
template <class Operand>
struct OwnDiagonal : Triangle<kStrips, Operand> {
  float4 unsolved[triangular(kStrips - 1)][2][32];  // Kept until the critical path has moved on.

  __device__ void keep_unsolved(int strip, int k, const Block& block) {
    for (int r = 0; r < 2; ++r) unsolved[triangular(strip - 1) + k][r][ptx::lane()] = block.quad(r);
  }
  __device__ Block kept_unsolved(int strip, int k) const {
    Block block;
    for (int r = 0; r < 2; ++r) block.set_quad(r, unsolved[triangular(strip - 1) + k][r][ptx::lane()]);
    return block;
  }
};

struct Shared {
  Stages stages;
  AnyRung<Tile> neighbour;  // The tile left of the diagonal one, which it updates.
  AnyRung<OwnDiagonal> diagonal;
  PivotScratch scratch[kStrips];
  Assignments assignments;
  Allowances allowances;
  Shipments shipments;
  Orders orders;
  Arrivals arrivals;
  Announcements announcements;
};

// A worker warp's ends of the block's queues.
struct Queues {
  Assignments::Consumer assignments;
  Stages::Consumer stages;
  Arrivals::Consumer arrivals;
  Announcements::Producer announcements;
  Shipments::Producer shipments;

  // The announcer gets the news once all four warps have released `announcements`. Writing it
  // ahead leaves only that release on the critical path.
  __device__ __forceinline__ void draft(int strip, const Announcement& news) {
    Announcement& slot = announcements.acquire();
    if (strip == 0 && ptx::lane() == 0) slot = news;
  }

  // Hands a task to the porters. `fill(shipment)` adds this warp's strips.
  template <class Fill>
  __device__ __forceinline__ void ship(int strip, const Order& order, bool sound, Fill fill) {
    Shipment& shipment = shipments.acquire();
    fill(shipment);
    if (strip == 0 && ptx::lane() == 0) shipment.order = order;
    if (ptx::lane() == 0) shipment.sound[strip] = sound;
    shipments.release();
  }
};

}  // namespace dataflow
