// The host's view of a GPU: all that a launch needs but the queue.
#pragma once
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
  static uint64_t allowed = 0;  // One bit a device.
  if (allowed >> device & 1) return;
  check_cuda(
      cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)));
  allowed |= uint64_t(1) << device;
}

// Makes a device current for its own lifetime.
class CurrentDevice {
 public:
  explicit CurrentDevice(int index) : index_(index) {
    check_cuda(cudaGetDevice(&previous_));
    if (previous_ != index_) check_cuda(cudaSetDevice(index_));
  }
  ~CurrentDevice() {
    if (previous_ != index_) cudaSetDevice(previous_);
  }

  int index() const { return index_; }

  // Throws if the driver cannot run this build on this card.
  template <auto Kernel>
  void load() const {
    cudaFuncAttributes attributes;
    check_cuda(cudaFuncGetAttributes(&attributes, Kernel));
  }

  int multiprocessors() const {
    int count;
    check_cuda(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, index_));
    return count;
  }

 private:
  int index_, previous_;
};
