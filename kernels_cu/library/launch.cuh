// The host's side of a launch in the library. All work goes to torch's current stream.
#pragma once
#include "../device.cuh"
#include "stream.h"

struct Device : CurrentDevice {
  using CurrentDevice::CurrentDevice;

  template <auto Kernel, class Shared, class... Args>
  void launch(int blocks, int threads, Args... args) const {
    allow_shared_memory<Kernel, Shared>(index());
    Kernel<<<blocks, threads, sizeof(Shared), current_stream(index())>>>(args...);
    check_cuda(cudaPeekAtLastError());
  }
};
