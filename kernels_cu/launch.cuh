// The host's side of a launch. All work goes to the default queue.
#pragma once
#include "device.cuh"

struct Device : CurrentDevice {
  using CurrentDevice::CurrentDevice;

  // Runs `Kernel` with a `Shared` as each block's shared memory.
  template <auto Kernel, class Shared, class... Args>
  void launch(int blocks, int threads, Args... args) const {
    allow_shared_memory<Kernel, Shared>(index());
    Kernel<<<blocks, threads, sizeof(Shared)>>>(args...);
    check_cuda(cudaPeekAtLastError());
  }
};
