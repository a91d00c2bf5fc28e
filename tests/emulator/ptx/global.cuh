#pragma once
#include "barrier.cuh"

namespace ptx {

template <class T>
T ld_cs(const T* from) {
  return *from;
}

template <class T>
void st_cs_if(bool wanted, float* to, T value) {
  if (wanted) *reinterpret_cast<T*>(to) = value;
}

inline uint64_t ld_relaxed(const uint64_t* flag) {
  machine::yield();
  return *flag;
}

// Yields first, so that other blocks can run between the lanes of one instruction.
inline void red_max_release(uint64_t* flag, uint64_t value) {
  machine::yield();
  *flag = max(*flag, value);
}

inline void red_add_release(uint64_t* counter, uint64_t step) { *counter += step; }

inline uint64_t atom_add(uint64_t* counter, uint64_t step) { return (*counter += step) - step; }

inline void fence_acquire() {}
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

}  // namespace ptx
