#pragma once
#include "../machine.h"

namespace ptx {

inline unsigned vote_ballot(bool value) {
  const auto votes = machine::gather(value);
  unsigned bits = 0;
  for (int i = 0; i < 32; ++i) bits |= unsigned(votes[i]) << i;
  return bits;
}

inline float4 ld_l2_128b(const float4* from) { return *from; }

}  // namespace ptx
