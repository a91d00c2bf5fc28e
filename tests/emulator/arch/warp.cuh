#pragma once
#include "../machine.h"

namespace ptx {

inline int lane() { return threadIdx.x % 32; }

template <class T>
T shfl(T value, int from_lane) {
  machine::progress();
  return machine::gather(value)[from_lane];
}

// No progress is counted here: a polling warp votes for ever.
inline bool vote_any(bool value) {
  const auto votes = machine::gather(value);
  for (int i = 0; i < 32; ++i)
    if (votes[i]) return true;
  return false;
}

inline void sync_warp() { shfl(0, 0); }

inline uint64_t globaltimer() {
  static uint64_t readings = 0;
  return ++readings;
}

}  // namespace ptx
