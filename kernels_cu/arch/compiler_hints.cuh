// Ways of steering the compiler. None changes a result; each saves registers or time.
//
// tests/runtime/test_compiles.py fails if a kernel spills, which is what removing one tends to do.
#pragma once
#include "warp.cuh"

namespace hint {

// The lane, read anew. An address that is derived from it is then worked out where it is used.
// From ptx::lane() it would be worked out once, and hold a register for the whole kernel.
__device__ __forceinline__ int fresh_lane() {
  unsigned lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane < 32);
  return lane;
}

// The opposite: the lane in a register, so that no loop waits to read it anew.
__device__ __forceinline__ int settled_lane() { return ptx::shfl(ptx::lane(), ptx::lane()); }

// The warp's index. The shuffle shows that a branch on it never splits a warp, and like
// fresh_lane() it is not hoisted out of a loop.
__device__ __forceinline__ int uniform_warp() { return ptx::shfl(int(threadIdx.x / 32), 0); }

// No instruction moves across this, so work cannot be put off while its inputs hold registers, or
// while other warps wait for it.
// `pmevent` only ticks a counter that profilers can read.
__device__ __forceinline__ void scheduling_fence() { asm volatile("pmevent 0;" ::: "memory"); }

// The words are worked out by this point, and not put off until they are used.
template <int Count>
__device__ __forceinline__ void keep(const uint32_t (&words)[Count]) {
  for (const uint32_t word : words) asm volatile("" ::"r"(word));
}

// The same for an address in global memory. Others then come from it, and not from the indices.
template <class T>
__device__ __forceinline__ T* settled(T* address) {
  asm volatile("" : "+l"(address));
  return address;
}

// What was loaded from shared memory before this is loaded again after it, and not kept.
__device__ __forceinline__ void reload_shared() { ptx::sync_warp(); }

// The assembler still leaves the guarded code in line. PTX's `frequency` pragma would move it out,
// but makes it serialize wgmma.
__device__ __forceinline__ bool rarely(bool condition) {
  return __builtin_expect(condition, false);
}

}  // namespace hint
