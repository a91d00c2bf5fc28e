// How squares pass along the critical path: as words in global memory that are their own flags.
//
// That saves the fence, the stamp and the second load of an ordinary hand-off. A word holds an
// entry with its high half inverted, and 0 there means "not yet". The words start as zeros.
#pragma once
#include "triangle.cuh"

namespace f64 {

struct RelayedSquare {
  ulong2 pairs[32];

  // Run by a whole warp, which polls one word.
  __device__ __forceinline__ void await() const {
    while (ptx::vote_any(ptx::ld_relaxed(&pairs[0].x) >> 32 == 0)) {
    }
  }
};

// Zero unless both words have come.
__device__ __forceinline__ uint32_t least_flag(ulong2 words) {
  return min(uint32_t(words.x >> 32), uint32_t(words.y >> 32));
}

__device__ __forceinline__ double relayed_entry(uint64_t word) {
  return __longlong_as_double(word ^ ~0ull << 32);
}

// Posts one lane's entries of adjacent squares.
class RelayWriter {
 public:
  __device__ __forceinline__ explicit RelayWriter(RelayedSquare* to)
      : to_(hint::settled(&to->pairs[hint::fresh_lane()])) {}

  __device__ __forceinline__ void post(int i, Square square, bool wanted = true) const {
    // Some NaNs would be posted as 0, so they become others.
    const auto word = [](double x) -> uint64_t {
      const int high = max(~uint32_t(__double2hiint(x)), 1u);
      return __double_as_longlong(__hiloint2double(high, __double2loint(x)));
    };
    ptx::st_relaxed_if(wanted, to_ + 32 * i, {word(square.x), word(square.y)});
  }

 private:
  ulong2* to_;
};

// Takes adjacent columns of squares, the first of which has `Most`. Four warps share the polling.
template <int Most>
class RelayReader {
  static constexpr int kWarps = 4, kShare = ceil_div(Most, kWarps);

 public:
  __device__ __forceinline__ RelayReader(const RelayedSquare* from, SharedSquare* to, int warp)
      : from_(hint::settled(&from[warp].pairs[hint::fresh_lane()])), to_(to + warp), warp_(warp) {
    request(Most);
  }

  // Puts a column of `count` squares into shared memory, and asks for the next. A barrier ends it.
  __device__ __forceinline__ void receive(int count, int next_count) {
    while (true) {
      uint32_t least = ~0u;
      for_each_own(count, [&](int i) { least = min(least, least_flag(words_[i])); });
      if (!ptx::vote_any(least == 0)) break;
      request(count);
    }
    for_each_own(count, [&](int i) {
      to_[kWarps * i] = {relayed_entry(words_[i].x), relayed_entry(words_[i].y)};
    });
    from_ += 32 * count, to_ += count;
    request(next_count);
    ptx::sync_block();
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void for_each_own(int count, Visit visit) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i)
      if (kWarps * i < count && (kWarps * (i + 1) <= count || kWarps * i + warp_ < count)) visit(i);
  }

  __device__ __forceinline__ void request(int count) {
    for_each_own(count, [&](int i) { words_[i] = ptx::ld_relaxed(from_ + 32 * kWarps * i); });
  }

  const ulong2* from_;
  OwnSquares to_;
  int warp_;
  ulong2 words_[kShare] = {};
};

}  // namespace f64
