#pragma once
#include <stdexcept>
#include <string>

#include "../machine.h"

class Device {
 public:
  Device(int, uintptr_t) {}

  template <auto Kernel>
  void load() const {}

  int multiprocessors() const { return 3; }

  template <auto Kernel, class Shared, class... Args>
  void launch(int blocks, int threads, Args... args) const {
    machine::run(blocks, threads, sizeof(Shared), [=] { Kernel(args...); });
  }
};
