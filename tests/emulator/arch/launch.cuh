#pragma once
#include <stdexcept>
#include <string>

#include "../machine.h"
#include "card.cuh"

inline int multiprocessors(int) { return machine::multiprocessors(); }

class Device {
 public:
  Device(int, uintptr_t) {}

  template <auto Kernel>
  void load() const {}

  int multiprocessors() const { return machine::multiprocessors(); }

  template <auto Kernel, class Shared, int Cluster = 1, class... Args>
  void launch(int blocks, int threads, Args... args) const {
    static_assert(sizeof(Shared) <= card::kSharedBytes);
    machine::run(blocks, threads, sizeof(Shared), [=] { Kernel(args...); }, Cluster);
  }
};
