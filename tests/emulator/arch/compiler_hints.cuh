#pragma once
#include "warp.cuh"

namespace hint {

inline int fresh_lane() { return ptx::lane(); }
inline int settled_lane() { return ptx::lane(); }
inline int uniform_warp() { return threadIdx.x / 32; }
inline void scheduling_fence() {}
inline void keep(const uint32_t*) {}
template <class T>
T* settled(T* address) { return address; }
inline void reload_shared() {}
inline bool rarely(bool condition) { return condition; }

}  // namespace hint
