// An emulated launch ends before it returns, so there is nothing to wait for.
#pragma once
#include "launch.cuh"

inline void await_earlier_kernels() {}
inline void admit_later_kernels() {}

struct DependentLauncher : Device {
  using Device::Device;
};
