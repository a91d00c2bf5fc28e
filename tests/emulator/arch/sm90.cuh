#pragma once
#include "barrier.cuh"
#include "mma.cuh"
#include "global.cuh"

namespace ptx {

inline uint64_t ld_polling(const uint64_t* flag) { return ld_relaxed(flag); }
inline void end_polling() {}
inline void fence_proxy_async_global() {}
inline void fence_proxy_async_shared() {}

template <class Start>
void for_each_copy(bool wanted, Start start) {
  if (wanted) start(lane());
}

// The source is read at the first moment allowed and the data lands at a later one. In between,
// the destination holds NaN.
template <int Bytes>
void cp_async_bulk(int, void* to, const void* from, Mbarrier& done) {
  if ((uintptr_t(to) | uintptr_t(from) | Bytes) % 16) machine::fail("a misaligned bulk copy");
  const char* first = static_cast<const char*>(from);
  const std::vector<char> data(first, first + Bytes);
  std::memset(to, 0xff, Bytes);
  done.bytes += Bytes;
  machine::defer([=, &done] {
    std::memcpy(to, data.data(), Bytes);
    done.bytes -= Bytes;
    done.advance();
  });
}

inline void cp_async_bulk_out(void* to, const void* from, int bytes) {
  if ((uintptr_t(to) | uintptr_t(from) | bytes) % 16) machine::fail("a misaligned bulk copy");
  std::memcpy(to, from, bytes);
}

inline void cp_async_bulk_wait() {}

template <bool Transposed, class Rows>
void stmatrix_x4(const uint32_t (&m)[4], Rows row_of, int own_lane) {
  for (int i = 0; i < 4; ++i) {
    const uintptr_t place = shfl(uintptr_t(row_of(own_lane)), 8 * i + lane() / 4);
    reinterpret_cast<uint32_t*>(place)[lane() % 4] = Transposed ? movmatrix(m[i]) : m[i];
  }
}

template <int Count>
void take_registers() {}

template <int Count>
void give_up_registers() {}

}  // namespace ptx
