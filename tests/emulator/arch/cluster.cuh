#pragma once
#include "barrier.cuh"

namespace ptx {

inline void cluster_arrive() { machine::cluster_arrive(); }
inline void cluster_wait() { machine::cluster_wait(); }

inline void mbarrier_arrive_expecting(Mbarrier& barrier, int bytes) {
  barrier.bytes += bytes;
  mbarrier_arrive(barrier);
}

// The destination holds NaN until the data lands.
inline void send(int rank, const void* place, const void* from, int bytes, Mbarrier& done) {
  const auto to = machine::place_in(rank, place), barrier = machine::place_in(rank, &done);
  const char* first = static_cast<const char*>(from);
  const std::vector<char> data(first, first + bytes);
  std::memset(to(), 0xff, bytes);
  machine::defer([=] {
    std::memcpy(to(), data.data(), bytes);
    auto& landed = *static_cast<Mbarrier*>(barrier());
    landed.bytes -= bytes;
    landed.advance();
  });
}

inline void cp_async_bulk_to(int rank, const void* place, int bytes, Mbarrier& done) {
  if ((uintptr_t(place) | bytes) % 16) machine::fail("a misaligned bulk copy");
  send(rank, place, place, bytes, done);
}

inline void st_async_to(int rank, int& place, int value, Mbarrier& done) {
  send(rank, &place, &value, sizeof(value), done);
}

}  // namespace ptx
