#pragma once
#include "barrier.cuh"

namespace ptx {

inline void fence_proxy_async_global() {}
inline void fence_proxy_async_shared() {}

// The source is read at the first moment allowed and the data lands at a later one. In between,
// the destination holds NaN.
inline void cp_async_bulk(void* to, const void* from, int bytes, Mbarrier& done) {
  if ((uintptr_t(to) | uintptr_t(from) | bytes) % 16) machine::fail("a misaligned bulk copy");
  const char* first = static_cast<const char*>(from);
  const std::vector<char> data(first, first + bytes);
  std::memset(to, 0xff, bytes);
  machine::defer([=, &done] {
    std::memcpy(to, data.data(), bytes);
    done.bytes -= bytes;
    done.advance();
  });
}

inline void cp_async_bulk_out(void* to, const void* from, int bytes) {
  if ((uintptr_t(to) | uintptr_t(from) | bytes) % 16) machine::fail("a misaligned bulk copy");
  std::memcpy(to, from, bytes);
}

inline void cp_async_bulk_wait() {}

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
