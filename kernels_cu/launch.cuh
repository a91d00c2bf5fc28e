// The host's side of a launch. All work goes to the default queue.
#pragma once
#include <cstdint>
#include <stdexcept>
#include <string>

inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Reported here, so that it does not also fail the caller's next launch.
  throw std::runtime_error(std::string("CUDA error in Cholesky: ") + cudaGetErrorString(status));
}

// Makes a device current for its own lifetime.
class Device {
 public:
  explicit Device(int index) : index_(index) {
    check_cuda(cudaGetDevice(&previous_));
    if (previous_ != index_) check_cuda(cudaSetDevice(index_));
  }
  ~Device() {
    if (previous_ != index_) cudaSetDevice(previous_);
  }

  int multiprocessors() const {
    int count;
    check_cuda(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, index_));
    return count;
  }

  // Runs `Kernel` with a `Shared` as each block's shared memory.
  template <auto Kernel, class Shared, class... Args>
  void launch(int blocks, int threads, Args... args) const {
    static uint64_t prepared = 0;  // One bit a device.
    if (!(prepared >> index_ & 1)) {
      check_cuda(cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      sizeof(Shared)));
      prepared |= uint64_t(1) << index_;
    }
    Kernel<<<blocks, threads, sizeof(Shared)>>>(args...);
    check_cuda(cudaPeekAtLastError());
  }

 private:
  int index_, previous_;
};
