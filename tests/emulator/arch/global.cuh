#pragma once
#include "../machine.h"

namespace ptx {

// A real read, so that AddressSanitizer checks the address.
inline void prefetch_l2(const float* line) { (void)*static_cast<const volatile float*>(line); }

template <class T>
T ld_cs(const T* from) {
  return *from;
}

inline float4 ld_l2_256b(const float4* from) { return *from; }

template <class T>
void st_cs_if(bool wanted, float* to, T value) {
  if (wanted) *reinterpret_cast<T*>(to) = value;
}

template <class T>
T ld_relaxed(const T* from) {
  machine::yield();
  return *from;
}

// A reader may see some of an operand's words before the others.
inline void st_relaxed(uint32_t* to, uint32_t word) {
  *to = word;
  machine::yield();
}

// Yields first, so that other blocks can run between the lanes of one instruction.
inline void red_max_release(uint64_t* flag, uint64_t value) {
  machine::yield();
  machine::dawdle(value);
  *flag = max(*flag, value);
}

inline void red_add_release(uint64_t* counter, uint64_t step) { *counter += step; }

inline void red_add_relaxed(uint64_t* counter, uint64_t step) { *counter += step; }

inline uint64_t atom_add(uint64_t* counter, uint64_t step) { return (*counter += step) - step; }

}  // namespace ptx
