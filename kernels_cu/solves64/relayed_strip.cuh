// How a warp's solutions reach the same warp of its chain's later tasks, register to register.
#pragma once
#include "../float64/relay.cuh"
#include "../float64/sums.cuh"

namespace f64 {

// A warp's strip of a tile. A pair of words has a column's entries in an upper and a lower square.
struct RelayedStrip {
  struct {
    RelayedSquare even, odd;
  } columns[kTileSquares];
};

// A relay for trsm.
class StripWriter {
 public:
  __device__ __forceinline__ explicit StripWriter(RelayedStrip& to)
      : writer_(&to.columns[0].even) {}

  __device__ void before(int) {}
  __device__ __forceinline__ void after(int j, Square upper, Square lower) {
    writer_.post(2 * j, {upper.x, lower.x}), writer_.post(2 * j + 1, {upper.y, lower.y});
  }

 private:
  RelayWriter writer_;
};

// Takes adjacent strips. Half a strip is loaded while the other half is used. A warp cannot wait
// for some of its loads alone, so each half is checked whole before the next is asked for.
class StripReader {
  static constexpr int kHalf = kTileSquares / 2;

 public:
  __device__ __forceinline__ explicit StripReader(const RelayedStrip* from) : from_(from) {
    const int lane = hint::fresh_lane();
    own_ = lane % 2 * 32 + 4 * own_row(lane) + lane % 4 / 2;
    request(0, kHalf);
  }

  // Column k of squares, laid out as Feed reads it. A patient reader that finds it missing waits
  // for the whole strip, by polling one word.
  __device__ __forceinline__ void receive(int k, Square& upper, Square& lower, bool is_patient,
                                          bool is_last_strip) {
    if (k % kHalf == 0) check(k, k + kHalf);
    if (k == 0) request(kHalf, kTileSquares);
    if (k == kHalf && !is_last_strip) request(kTileSquares, kTileSquares + kHalf);
    while (missing_ >> k & 1) {
      if (is_patient) from_->columns[kTileSquares - 1].odd.await();
      request(k, kTileSquares), check(k, kTileSquares);
    }
    const auto& [first, second] = words_[k];
    upper = {relayed_entry(first.x), relayed_entry(second.x)};
    lower = {relayed_entry(first.y), relayed_entry(second.y)};
    if (k == kTileSquares - 1) ++from_;
  }

 private:
  __device__ __forceinline__ void request(int first, int end) {
#pragma unroll
    for (int k = first; k < end; ++k) {
      const ulong2* own = reinterpret_cast<const ulong2*>(from_) + own_ + 2 * 32 * k;
      auto& words = words_[k % kTileSquares];
      words[0] = ptx::ld_relaxed(own), words[1] = ptx::ld_relaxed(own + 2);
    }
  }

  __device__ __forceinline__ void check(int first, int end) {
    missing_ = 0;
#pragma unroll
    for (int k = first; k < end; ++k)
      missing_ |= ptx::vote_any(min(least_flag(words_[k][0]), least_flag(words_[k][1])) == 0) << k;
  }

  const RelayedStrip* from_;
  int own_;
  unsigned missing_;  // A bit for each column of squares.
  ulong2 words_[kTileSquares][2];
};

}  // namespace f64
