#pragma once
#include "copy.cuh"
#include "global.cuh"

namespace ptx {

inline unsigned vote_ballot(bool value) {
  const auto votes = machine::gather(value);
  unsigned bits = 0;
  for (int i = 0; i < 32; ++i) bits |= unsigned(votes[i]) << i;
  return bits;
}

inline void bar_sync_numbered(int number, int warps) { machine::barrier(number, warps, true); }

inline float4 ld_l2_128b(const float4* from) { return *from; }

inline void cp_async(float4* to, const float4* from) { cp_async_or_zero(true, to, from); }

template <class Unit>
void cp_async_shared_or_zero(bool wanted, Unit* to, const Unit* from) {
  cp_async_or_zero(wanted, to, from);
}

inline uint64_t ld_acquire(const uint64_t* flag) { return ld_relaxed(flag); }

}  // namespace ptx
