// The host's side of a launch.
#pragma once
#include "card.cuh"

#include <cstdint>
#include <stdexcept>
#include <string>

inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Reported here, so that it does not also fail the caller's next launch.
  throw std::runtime_error(std::string("CUDA error in Cholesky: ") + cudaGetErrorString(status));
}

// Static, because the loader may merge an exported function's variables across two builds.
template <auto Kernel, class Shared>
static void allow_shared_memory(int device) {
  static_assert(sizeof(Shared) <= card::kSharedBytes);
  static uint64_t allowed = 0;  // One bit a device.
  if (allowed >> device & 1) return;
  check_cuda(
      cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)));
  allowed |= uint64_t(1) << device;
}

inline int multiprocessors(int device) {
#ifdef CHOLKIT_MULTIPROCESSORS
  return CHOLKIT_MULTIPROCESSORS;
#endif
  int count;
  check_cuda(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device));
  return count;
}

// A GPU, which is current for this object's lifetime, and the queue that its launches go to.
class Device {
 public:
  Device(int index, uintptr_t queue) : index_(index), queue_{queue} {
    check_cuda(cudaGetDevice(&previous_));
    if (previous_ != index_) check_cuda(cudaSetDevice(index_));
  }
  ~Device() {
    if (previous_ != index_) cudaSetDevice(previous_);
  }

  int multiprocessors() const { return ::multiprocessors(index_); }

  // Throws if the driver cannot run this build on this card.
  template <auto Kernel>
  void load() const {
    cudaFuncAttributes attributes;
    check_cuda(cudaFuncGetAttributes(&attributes, Kernel));
  }

  // Runs `Kernel` with a `Shared` as each thread block's shared memory. `Cluster` repeats the
  // kernel's `__cluster_dims__`, which the emulator cannot see.
  template <auto Kernel, class Shared, int Cluster = 1, class... Args>
  void launch(int blocks, int threads, Args... args) const {
    allow_shared_memory<Kernel, Shared>(index_);
    Kernel<<<blocks, threads, sizeof(Shared), queue_>>>(args...);
    check_cuda(cudaPeekAtLastError());
  }

 protected:
  // The caller's opaque handle. The leaderboard allows only 0, which is the default queue.
  struct Queue {
    uintptr_t handle;

    template <class Opaque>
    operator Opaque*() const {
      return reinterpret_cast<Opaque*>(handle);
    }
  };

  int index_, previous_;
  Queue queue_;
};
