// The four warps that do a task's arithmetic, one to a strip.
//
// Other tasks wait for a tile's halves and never for its FP32 copy, so the halves are written and
// announced first.
#pragma once
#include "shared.cuh"
#include "strips.cuh"

namespace dataflow {

enum WorkerBarrier { kNeighbourSolved = kFirstFreeBarrier, kTriangleFree };

template <class T>
__device__ __forceinline__ void copy_by_warp(T& to, const T& from) {
  constexpr int kWords = sizeof(T) / sizeof(uint4);
#pragma unroll
  for (int first = 0; first < kWords; first += 32)
    if (const int i = first + ptx::lane(); i < kWords)
      reinterpret_cast<uint4*>(&to)[i] = reinterpret_cast<const uint4*>(&from)[i];
}

template <class Config>
class Worker {
 public:
  __device__ Worker(const Job& job, Shared<Config>& shared, int strip)
      : job_(job),
        shared_(shared),
        assignments_{shared.assignments},
        stages_{shared.stages},
        announcements_{shared.announcements},
        strip_(strip) {}

  __device__ __forceinline__ void run() {
    while (true) {
      const Assignment& assignment = assignments_.acquire();
      task_ = assignment.task, epoch_ = assignment.epoch;
      if (task_.height == 0) return announce(0);
      if (task_.diagonal)
        finish_diagonal(assignment);
      else if (task_.height == 1)
        finish_plain<1>(assignment);
      else
        finish_plain<kMaxHeight>(assignment);
    }
  }

 private:
  template <int Height>
  __device__ __forceinline__ void finish_plain(const Assignment& assignment) {
    Strips<Height> tiles{strip_};
    tiles.load(matrix(), top(), left());
    zero_mirror_image();
    tiles.scale(assignment.scales + 1, assignment.scales[0]);
    assignments_.release();

    for_each_slice([&](const Slice* operands) { tiles.subtract(operands + 1, operands[0]); });
    tiles.solve_against(stages_.acquire().triangle, [&](int h, int k, const Split& halves) {
      tile(h, task_.column).at(strip_, k).store(halves);
    });
    release_stage();
    announce(task_.column);

    tiles.store(matrix(), top(), left());
    if (job_.history.halves)
      tiles.for_each_block([&](int h, int k) {
        job_.history.record(task_.matrix, job_.first + top() + h * kTile,
                            job_.first + left() + k * kBlock, tiles.at[k][h], tiles.rows[h]);
      });
  }

  __device__ __forceinline__ void finish_diagonal(const Assignment& assignment) {
    const bool has_neighbour = task_.column >= 0;
    const int corner = task_.row * kTile;
    Strips<1> neighbour{strip_};
    Strips<1, true> diagonal{strip_};
    diagonal.load(matrix(), top(), corner);
    if (has_neighbour) neighbour.load(matrix(), top(), left());
    diagonal.scale(assignment.scales + 1, assignment.scales[1]);
    neighbour.scale(assignment.scales + 1, assignment.scales[0]);
    assignments_.release();
    Block& last = diagonal.at[diagonal.kLast][0];
    last = matrix().band(top(), corner).pad(last);

    if (has_neighbour) {
      for_each_slice([&](const Slice* operands) {
        neighbour.subtract(operands + 1, operands[0]);
        diagonal.subtract(operands + 1, operands[1]);
      });
      neighbour.solve_against(stages_.acquire().triangle, [&](int, int k, const Split& halves) {
        shared_.neighbour.at(strip_, k).store(halves);
        tile(0, task_.column).at(strip_, k).store(halves);
        last -= product(halves, halves);
      });
      announce(task_.column);
      // The first strip has only its diagonal block, so it goes straight on to the first pivot.
      if (strip_ == 0) {
        ptx::bar_arrive<kNeighbourSolved>(kStrips);
      } else {
        ptx::bar_sync<kNeighbourSolved>(kStrips);
#pragma unroll
        for (const Slice& slice : shared_.neighbour.slices)
          diagonal.subtract<kStrips - 1>(&slice, slice);
      }
    }

    last = factor_strip(
        shared_.triangle, shared_.scratch, strip_, kStrips, last,
        [&](int k) { return diagonal.at[k][0]; },
        [&](int k, const Block& block) { diagonal.at[k][0] = block; });
    export_strip(tile(0, task_.row).triangle);
    announce(task_.row);

    // The rest is off the critical path.
    if (has_neighbour) release_stage();
    ptx::bar_sync<kTriangleFree>(kStrips);
    diagonal.store(matrix(), top(), corner);
    matrix().band(top(), corner).zero((strip_ + 1) * kBlock, kTile);
    if (has_neighbour) {
      neighbour.store(matrix(), top(), left());
      zero_mirror_image();
    }
  }

  __device__ Matrix<Config::kAligned> matrix() const {
    return job_.matrix<Config::kAligned>(task_.matrix);
  }

  // The first entry of this warp's strip in the task's first tile.
  __device__ int top() const { return task_.row * kTile + strip_ * kBlock; }
  __device__ int left() const { return task_.column * kTile; }

  __device__ Tile& tile(int h, int column) const {
    return job_.tile_row(task_.matrix, task_.row + h)[column];
  }

  template <class Update>
  __device__ __forceinline__ void for_each_slice(Update update) {
#pragma unroll 1
    for (int slice = 0; slice < task_.column * kSlices; ++slice) {
      update(stages_.acquire().operands);
      release_stage();
    }
  }

  // Without the fence, the next copy can overtake this warp's last reads of the stage.
  __device__ __forceinline__ void release_stage() {
    ptx::fence_proxy_async_shared();
    stages_.release();
  }

  __device__ __forceinline__ void zero_mirror_image() const {
    matrix().band(left() + strip_ * kBlock, task_.row * kTile).zero(0, task_.height * kTile);
  }

  // Copies this warp's share of the diagonal tile to global memory.
  __device__ __forceinline__ void export_strip(Triangle<kStrips>& to) const {
    const Triangle<kStrips>& from = shared_.triangle;
    ptx::sync_warp();
#pragma unroll
    for (int k = 0; k < kStrips - 1; ++k)
      if (k < strip_) copy_by_warp(to.row(strip_)[k], from.row(strip_)[k]);
    copy_by_warp(to.pivots[strip_], from.pivots[strip_]);
  }

  // Once all four warps have called this, the task's tiles in `column` are announced.
  __device__ __forceinline__ void announce(int column) {
    Announcement& news = announcements_.acquire();
    // The first and the last warp each announce from the critical path; a middle one never does.
    if (strip_ == 1 && ptx::lane() == 0)
      news = {job_.progress(task_.matrix, task_.row), epoch_ + column + 1, task_.height};
    announcements_.release();
  }

  const Job& job_;
  Shared<Config>& shared_;
  Assignments::Consumer assignments_;
  typename Stages<Config>::Consumer stages_;
  Announcements::Producer announcements_;
  const int strip_;
  Task task_;
  uint64_t epoch_;
};

}  // namespace dataflow
