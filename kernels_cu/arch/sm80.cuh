// What takes the place of sm90.cuh on other cards. It holds no PTX, so the emulator runs it too.
#pragma once
#include "copy.cuh"
#include "library_only.cuh"
#include "mma.cuh"

namespace ptx {

// A fence here would release as well, which costs more than acquiring with every load.
__device__ __forceinline__ uint64_t ld_polling(const uint64_t* flag) { return ld_acquire(flag); }
__device__ __forceinline__ void end_polling() {}

// These copies are ordinary accesses, which the barriers order already.
__device__ __forceinline__ void fence_proxy_async_global() {}
__device__ __forceinline__ void fence_proxy_async_shared() {}

// All lanes share each copy.
template <class Start>
__device__ __forceinline__ void for_each_copy(bool wanted, Start start) {
  sync_warp();  // What the asking lanes have acquired now holds for the others too.
#pragma unroll 1
  for (unsigned asking = vote_ballot(wanted); asking; asking &= asking - 1)
    start(__ffs(asking) - 1);
}

// `from` is the asking lane's, and `to` the same in all.
template <int Bytes>
__device__ __forceinline__ void cp_async_bulk(int asker, void* to, const void* from,
                                              Mbarrier& done) {
  constexpr int kQuads = Bytes / sizeof(float4);
  static_assert(kQuads % 32 == 0);
  const auto* quads = reinterpret_cast<const float4*>(shfl(uintptr_t(from), asker));
#pragma unroll
  for (int i = 0; i < kQuads; i += 32)
    cp_async(static_cast<float4*>(to) + lane() + i, quads + lane() + i);
  cp_async_arrive(done);
}

template <bool Transposed, class Rows>
__device__ __forceinline__ void stmatrix_x4(const uint32_t (&m)[4], Rows row_of, int lane) {
  sync_warp();
  for (int i = 0; i < 4; ++i)
    row_of(8 * i + lane / 4)[lane % 4] = Transposed ? movmatrix(m[i]) : m[i];
}

template <int Count>
__device__ __forceinline__ void take_registers() {}

template <int Count>
__device__ __forceinline__ void give_up_registers() {}

}  // namespace ptx
