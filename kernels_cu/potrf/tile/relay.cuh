// Passing a diagonal tile to other thread blocks while it is being factored, with no flag between.
//
// A flag costs a fence, a poll and a copy, one after another. Here readers poll the data itself.
// The writer first blanks its place and signals that; any other word is then the new one.
#pragma once
#include "../../common/operand.cuh"

namespace dataflow {

// Two FP16 NaN. A posted NaN might have the same bits, so a poll also ends at the tile's stamp.
constexpr uint32_t kBlank = ~0u;

// One T in the registers of a warp, on its way from global to shared memory.
template <class T>
class Polled {
 public:
  static __device__ __forceinline__ void blank(T& to) {
    for_each_quad(to, [](int, uint4& quad) { quad = {kBlank, kBlank, kBlank, kBlank}; });
  }

  __device__ __forceinline__ void load(T& from) {
    for_each_quad(from, [&](int i, uint4& quad) { quads_[i] = ptx::ld_relaxed(&quad); });
  }

  // Whether this lane's share has come.
  __device__ __forceinline__ bool complete() const {
    uint32_t most = 0;
    for (const auto [x, y, z, w] : quads_) most = max(most, max(max(x, y), max(z, w)));
    return most != kBlank;
  }

  __device__ __forceinline__ void store(T& to) const {
    for_each_quad(to, [&](int i, uint4& quad) { quad = quads_[i]; });
  }

 private:
  static constexpr int kEach = sizeof(T) / sizeof(uint4) / 32;
  static_assert(32 * kEach * sizeof(uint4) == sizeof(T));

  template <class Visit>
  static __device__ __forceinline__ void for_each_quad(T& in, Visit visit) {
    for (int i = 0; i < kEach; ++i) visit(i, reinterpret_cast<uint4*>(&in)[32 * i + ptx::lane()]);
  }

  uint4 quads_[kEach] = {};
};

// Each lane posts its share of an operand, straight from its registers.
template <class Operand>
__device__ __forceinline__ void post(Packed<Operand>& to, const Operand& operand) {
  to.for_each_word(operand, [](uint32_t& place, uint32_t word) { ptx::st_relaxed(&place, word); });
}

}  // namespace dataflow
