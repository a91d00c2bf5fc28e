// An emulated launch ends before it returns, so there is nothing to wait for.
#pragma once
#include "launch.cuh"

inline void await_earlier_kernels() {}

struct DependentLauncher : Device {
  using Device::Device;

  void zero(void* memory, size_t bytes) const { std::memset(memory, 0, bytes); }
};
