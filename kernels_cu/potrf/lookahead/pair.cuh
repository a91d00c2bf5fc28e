// The look-ahead kernel for n up to 256, in batches that would leave half of the card idle: a
// cluster of two thread blocks factors one matrix.
//
// In one thread block, the other strips' products and stores take the critical path's turns at
// shared memory. Here they are on the other multiprocessor:
//
//   | \             The upper thread block factors its triangle, and sends each column down.
//   |  \            It writes all zeros afterwards.
//   |___\
//   |    | \        The lower one follows through the rectangle, and then factors its own triangle.
//   |____|__\       It sends nothing back but whether it failed.
#pragma once
#include "../../arch/launch.cuh"
#include "rectangle.cuh"
#include "triangle.cuh"

namespace lookahead::pair {

// The lower thread block also solves the rectangle, and keeps up only with fewer strips.
constexpr int kUpper = 10, kLower = 6, kStrips = kUpper + kLower, kWarps = 2 * kLower;
using Shared = lookahead::Shared<kUpper, kLower>;

// A multiprocessor deals its warps to four schedulers in turn. A thread block's first roles are its
// triangle's strips, and the rectangle's follow. This order evens out the schedulers' products,
// and leaves the pivot warp's to itself while a triangle is factored:
//
//   scheduler    0   1   2   3
//   roles        0   3   2   1
//               11   4   5   6
//               10   7   8   9
__device__ __forceinline__ int role_of(int warp) { return 0x987A654B1230 >> 4 * warp & 15; }

// Run by one thread, before an attempt.
__device__ __forceinline__ void expect_messages(Shared& shared, Rung rung, bool is_lower) {
  if (rung == kAccurate) {
    for (int k = 0; is_lower && k < kUpper; ++k) {
      ptx::mbarrier_init(shared.sent[k], 1);
      ptx::mbarrier_init(shared.solved[k], 32 * kLower);
    }
    for (ptx::Mbarrier& judged : shared.judged) ptx::mbarrier_init(judged, 1);
  }
  ptx::mbarrier_arrive_expecting(shared.judged[rung - kAccurate], sizeof(int));
  for (int k = 0; is_lower && k < kUpper; ++k)
    ptx::mbarrier_arrive_expecting(shared.sent[k], Shared::upper_bytes(k) + sizeof(PivotScratch));
}

__global__ void __cluster_dims__(2) __launch_bounds__(32 * kWarps, 1)
    kernel(const float* input, float* output, int n) {
  auto& shared = ptx::shared_memory<Shared>();
  const int64_t start = int64_t(blockIdx.x / 2) * n * n;
  const int warp = hint::uniform_warp(), role = role_of(warp);
  const bool is_lower = ptx::shfl(blockIdx.x % 2, 0);
  const int first = is_lower ? kUpper : 0, strips = is_lower ? kLower : kUpper;
  const auto rows_of = [&](int strip) {
    return StripRows{input + start, output + start, n, strip * kBlock};
  };
#pragma unroll 1
  for (Rung rung = kAccurate;; rung = kLifted) {
    if (role == kWarps - 1 && ptx::lane() == 0) expect_messages(shared, rung, is_lower);
    ptx::sync_warp();
    if (rung == kAccurate) ptx::cluster_arrive();

    const int index = role < strips ? role : role - strips;
    Strip<kUpper, kLower> strip{rows_of(first + index), rung, is_lower, index};
    bool sound = true;
    if (role < strips)
      sound = strip.factor_triangle();
    else if (is_lower)
      strip.solve_rectangle();
    else
      strip.join_cluster();

    const bool failed = ptx::sync_block_any(!sound);
    const int attempt = rung - kAccurate;
    if (threadIdx.x == 0)
      ptx::st_async_to(!is_lower, shared.failed[attempt], failed, shared.judged[attempt]);
#pragma unroll 1
    for (int i = warp; !is_lower && i < kStrips; i += kWarps)
      GlobalStrip<kAligned>{rows_of(i)}.finish();
    // This also keeps a thread block's memory until every copy from it and to it has landed.
    ptx::mbarrier_wait(shared.judged[attempt], 0);
    if (rung >= traits::kTopRung || !(failed || shared.failed[attempt])) return;
  }
}

inline void launch(const Device& device, const float* input, float* output, int batch, int n) {
  device.launch<kernel, Shared, /*Cluster=*/2>(2 * batch, 32 * kWarps, input, output, n);
}

}  // namespace lookahead::pair
