// How trsv's solutions pass from one thread block to later ones: as words in global memory, which
// hold an entry's bits inverted. 0 means "not yet".
#pragma once
#include "square.cuh"

namespace trsv {

// One NaN would be posted as 0, so it becomes another.
__device__ __forceinline__ void post(uint32_t* to, float x) {
  ptx::st_relaxed(to, max(~__float_as_uint(x), 1u));
}

// A poll takes as long as a square's arithmetic, so it asks for four squares, eight lanes to each.
template <int Count>
class Poller {
  static constexpr int kSquares = 4, kLanes = 32 / kSquares;

 public:
  using Solved = float[Count][kSide];
  using Buffer = Solved[kSquares];

  // For `squares` squares of `count` right-hand sides, which are `pitch` words apart.
  __device__ __forceinline__ Poller(const uint32_t* first, int pitch, int count, int squares,
                                    Buffer& buffer)
      : from_(first + 4 * ptx::lane()), pitch_(pitch), count_(count), left_(squares),
        buffer_(buffer) {}

  __device__ __forceinline__ const Solved& next() {
    if (taken_ == arrived_) poll();
    return buffer_[taken_++];
  }

 private:
  __device__ __forceinline__ void poll() {
    from_ += arrived_ * kSide, left_ -= arrived_;
    const int square = ptx::lane() / kLanes;
    uint4 words[Count] = {};
    uint32_t missing;
    do {
      for (int i = 0; i < Count; ++i)
        if (square < left_)
          words[i] = ptx::ld_relaxed((const uint4*)(from_ + min(i, count_ - 1) * pitch_));
      uint32_t least = ~0u;
      for (const uint4& w : words) least = min(least, min(min(w.x, w.y), min(w.z, w.w)));
      missing = ptx::vote_ballot(least == 0);
    } while (missing % (1 << kLanes));
    taken_ = arrived_ = 0;
    for (int i = 1; i <= kSquares; ++i) arrived_ += missing << (32 - i * kLanes) == 0;
    ptx::sync_warp();
    for (int i = 0; i < Count; ++i) {
      const auto [x, y, z, w] = words[i];
      reinterpret_cast<uint4*>(buffer_[square][i])[ptx::lane() % kLanes] = {~x, ~y, ~z, ~w};
    }
    ptx::sync_warp();
  }

  const uint32_t* from_;
  const int pitch_, count_;
  int left_, arrived_ = 0, taken_ = 0;
  Buffer& buffer_;
};

}  // namespace trsv
