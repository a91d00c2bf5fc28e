// A small GPU on the CPU. Each CUDA thread is a fiber, which runs until it has to wait.
//
// Blocks start in shuffled order, only a few are resident at once, and warps take turns at
// random, so code that leans on one lucky schedule fails here. Shared memory starts as NaN.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __cluster_dims__(...)

using std::max;
using std::min;

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) uint2 { uint32_t x, y; };
struct alignas(16) uint4 { uint32_t x, y, z, w; };
struct alignas(16) double2 { double x, y; };
struct alignas(16) ulong2 { uint64_t x, y; };
struct Index { unsigned x; };
extern Index threadIdx, blockIdx, gridDim;

namespace machine {

template <class To, class From>
To bits(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  std::memcpy(&result, &value, sizeof(To));
  return result;
}

void run(int blocks, int threads, size_t shared_bytes, const std::function<void()>& kernel,
         int cluster_blocks = 1);

int multiprocessors();

[[noreturn]] void fail(const char* why);

// Lets other threads run. A thread that is waiting calls this in a loop.
void yield();

// Counts as headway. A launch that goes long without any is reported as a deadlock.
void progress();

// Holds this thread up for very long, if EMULATOR_LATE_STAMP is the low half of `stamp`.
void dawdle(uint64_t stamp);

// Runs `action` at some later time, as the copy engine would.
void defer(std::function<void()> action);

void* shared_memory();

// The same place in another thread block of this cluster. Asking for it fails unless this thread
// has waited for the cluster, and calling it fails once that thread block has ended.
std::function<void*()> place_in(int rank, const void* place);
void cluster_arrive();
void cluster_wait();

void barrier(int name, int warps, bool wait);
int warps_in_block();
int& block_votes();

// Every lane offers up to 48 bytes, waits for the rest of its warp, and sees all 32 offers.
struct Offer { alignas(16) char bytes[48]; };
Offer* begin_exchange();
void finish_exchange();

template <class T>
struct Offers {
  const Offer* offers;
  const T& operator[](int lane) const { return *reinterpret_cast<const T*>(offers[lane].bytes); }
};

template <class T>
Offers<T> gather(const T& value) {
  static_assert(sizeof(T) <= sizeof(Offer));
  Offer* offers = begin_exchange();
  std::memcpy(offers[threadIdx.x % 32].bytes, &value, sizeof(T));
  finish_exchange();
  return {offers};
}

}  // namespace machine

inline uint32_t __float_as_uint(float x) { return machine::bits<uint32_t>(x); }
inline float __uint_as_float(uint32_t x) { return machine::bits<float>(x); }
inline long long __double_as_longlong(double x) { return machine::bits<long long>(x); }
inline double __longlong_as_double(long long x) { return machine::bits<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(uint32_t high, uint32_t low) {
  return machine::bits<double>(uint64_t(high) << 32 | low);
}

inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline double rsqrt(double x) { return 1 / std::sqrt(x); }

inline int __ffs(int bits) { return __builtin_ffs(bits); }

// Each hexadecimal digit of `picks` names one of the eight bytes.
inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t picks) {
  const uint64_t bytes = uint64_t(high) << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= uint32_t(bytes >> 8 * (picks >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline int atomicCAS(int* place, int expected, int value) {
  return std::exchange(*place, *place == expected ? value : *place);
}
inline int atomicMin(int* place, int value) { return std::exchange(*place, min(*place, value)); }
