// The order of tickets among independent chains of tasks: group by group, and in turns within one.
#pragma once
#include "../common/fragment.cuh"

#include <algorithm>

namespace f64 {

class Groups {
 public:
  struct Turn {
    int chain, step;
  };

  Groups() = default;

  // The fewest equal groups of at most `largest` chains. More hide the waits, and fewer stay in L2.
  Groups(int chains, int steps, int largest)
      : chains_(chains), steps_(steps),
        size_(ceil_div(chains, ceil_div(chains, std::min(largest, chains)))) {}

  __host__ __device__ int tickets() const { return chains_ * steps_; }

  __device__ __forceinline__ Turn turn(int ticket) const {
    const int leader = ticket / (size_ * steps_) * size_, members = min(size_, chains_ - leader);
    ticket -= leader * steps_;
    return {leader + ticket % members, ticket / members};
  }

 private:
  int chains_, steps_, size_;
};

}  // namespace f64
