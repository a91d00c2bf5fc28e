// Global memory: single-use data, and what blocks tell each other.
#pragma once

namespace ptx {

// The `cs` forms mark data as used once, so that it is the first to leave L2.
template <class T>
__device__ __forceinline__ T ld_cs(const T* from) {
  return __ldcs(from);
}

// Also brings the rest of its 256 bytes into L2. Memory serves those faster in one piece.
__device__ __forceinline__ float4 ld_l2_256b(const float4* from) {
  float4 q;
  asm volatile("ld.global.L2::256B.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(q.x), "=f"(q.y), "=f"(q.z), "=f"(q.w)
               : "l"(from));
  return q;
}

__device__ __forceinline__ void prefetch_l2(const float* line) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

// Predicated here, because the compiler would branch around each store and its address.
__device__ __forceinline__ void st_cs_if(bool wanted, float* to, float value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.cs.f32 [%1], %2; }"
               :
               : "r"(int(wanted)), "l"(to), "f"(value));
}

__device__ __forceinline__ void st_cs_if(bool wanted, float* to, float4 quad) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.cs.v4.f32 [%1], {%2, %3, %4, %5}; }"
      :
      : "r"(int(wanted)), "l"(to), "f"(quad.x), "f"(quad.y), "f"(quad.z), "f"(quad.w));
}

__device__ __forceinline__ uint64_t ld_relaxed(const uint64_t* flag) {
  uint64_t value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(flag) : "memory");
  return value;
}

// Each word comes whole, but not all four from the same moment.
__device__ __forceinline__ uint4 ld_relaxed(const uint4* from) {
  uint4 q;
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(q.x), "=r"(q.y), "=r"(q.z), "=r"(q.w)
               : "l"(from)
               : "memory");
  return q;
}

__device__ __forceinline__ void st_relaxed(uint32_t* to, uint32_t word) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(to), "r"(word) : "memory");
}

__device__ __forceinline__ void red_max_release(uint64_t* flag, uint64_t value) {
  asm volatile("red.release.gpu.global.max.u64 [%0], %1;" ::"l"(flag), "l"(value) : "memory");
}

__device__ __forceinline__ void red_add_release(uint64_t* counter, uint64_t step) {
  asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(counter), "l"(step) : "memory");
}

__device__ __forceinline__ void red_add_relaxed(uint64_t* counter, uint64_t step) {
  asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(counter), "l"(step) : "memory");
}

__device__ __forceinline__ uint64_t atom_add(uint64_t* counter, uint64_t step) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(counter), step);
}

}  // namespace ptx
