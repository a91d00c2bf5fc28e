// Programmatic dependent launch: a kernel is set up while the one before it ends. Before Hopper,
// it is an ordinary launch.
#pragma once
#include "launch.cuh"

// Such a kernel calls this before it touches global memory.
__device__ __forceinline__ void await_earlier_kernels() {
#ifndef CHOLKIT_SM80
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// From here on, and not only once this kernel ends.
__device__ __forceinline__ void admit_later_kernels() {
#ifndef CHOLKIT_SM80
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

class DependentLauncher : public Device {
 public:
  using Device::Device;

#ifndef CHOLKIT_SM80
  template <auto Kernel, class Shared, class... Args>
  void launch(int blocks, int threads, Args... args) const {
    allow_shared_memory<Kernel, Shared>(index_);
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {blocks, threads, sizeof(Shared), queue_, &early, 1};
    check_cuda(cudaLaunchKernelEx(&config, Kernel, args...));
  }
#endif
};
