#pragma once
#include "barrier.cuh"

namespace ptx {

// A lane never yields between its copies and its arrival, so all lanes can share this list.
inline std::vector<std::pair<float*, float>> entries_under_way;

template <class Unit>
void cp_async_or_zero(bool wanted, Unit* to, const Unit* from) {
  const Unit unit = wanted ? *from : Unit{};
  std::memset(to, 0xff, sizeof(Unit));
  for (size_t i = 0; i < sizeof(Unit) / sizeof(float); ++i)
    entries_under_way.emplace_back(reinterpret_cast<float*>(to) + i,
                                   reinterpret_cast<const float*>(&unit)[i]);
}

inline void cp_async_arrive(Mbarrier& done) {
  ++done.bytes;
  machine::defer([entries = std::move(entries_under_way), &done] {
    for (const auto& [to, entry] : entries) *to = entry;
    --done.bytes;
    done.advance();
  });
  entries_under_way.clear();
}

}  // namespace ptx
