// How trsv's solutions pass from one thread block to later ones: as words in global memory, which
// hold an entry's bits inverted. 0 means "not yet".
#pragma once
#include "../../potrf/tile/pipeline.cuh"
#include "square.cuh"

namespace trsv {

// One NaN would be posted as 0, so it becomes another.
__device__ __forceinline__ void post(uint32_t* to, float x) {
  ptx::st_relaxed(to, max(~__float_as_uint(x), 1u));
}

template <int Count>
struct alignas(16) Solved {
  float entries[Count][kSide];
};

template <int Count, int Warps>
using Polled = Pipeline<Solved<Count>, 8, 1, Warps>;

// Hands on `squares` squares of `count` right-hand sides, which are `pitch` words apart. A poll
// takes longer than a square's arithmetic, so it asks for four squares, eight lanes to each.
template <int Count, class End>
__device__ __forceinline__ void poll(const uint32_t* from, int pitch, int count, int squares,
                                     End end) {
  constexpr int kLanes = kSide / 4;
  const int own = ptx::lane() / kLanes;
  from += 4 * ptx::lane();
  while (squares > 0) {
    uint4 words[Count] = {};
    for (int i = 0; i < Count; ++i)
      if (own < squares)
        words[i] = ptx::ld_relaxed((const uint4*)(from + min(i, count - 1) * pitch));
    uint32_t least = ~0u;
    for (const uint4& w : words) least = min(least, min(min(w.x, w.y), min(w.z, w.w)));
    const uint32_t missing = ptx::vote_ballot(least == 0);
    const int arrived = missing ? (__ffs(missing) - 1) / kLanes : 32 / kLanes;
#pragma unroll 1
    for (int square = 0; square < arrived; ++square) {
      Solved<Count>& to = end.acquire();
      for (int i = 0; i < Count; ++i) {
        const auto [x, y, z, w] = words[i];
        if (own == square) ((uint4*)to.entries[i])[ptx::lane() % kLanes] = {~x, ~y, ~z, ~w};
      }
      end.release();
      from += kSide, --squares;
    }
  }
}

}  // namespace trsv
