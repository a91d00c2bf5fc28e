// One thread block factors one matrix in its shared memory.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "job.cuh"
#include "potrf.cuh"

namespace f64::resident {

constexpr int kLargest = 16 * kSide;

template <int Squares>
constexpr int kWarps = Squares <= 4 ? 1 : Squares <= 8 ? 2 : Squares <= 12 ? 4 : 8;

template <int Squares>
struct Shared {
  Triangle<Squares> triangle;
  typename Potrf<Squares, kWarps<Squares>>::Pivots pivots;
};

template <int Squares>
__global__ void __launch_bounds__(32 * kWarps<Squares>, 16 / kWarps<Squares>)
    kernel(const __grid_constant__ Factors job) {
  constexpr int kAll = kWarps<Squares>;
  auto& shared = ptx::shared_memory<Shared<Squares>>();
  const int warp = kAll == 1 ? 0 : hint::uniform_warp(), size = ceil_div(job.n, kSide);
  const Window output = job.matrix(job.output, blockIdx.x);
  await_earlier_kernels();
  shared.triangle.template request<kAll>(job.matrix(job.input, blockIdx.x), size, warp);
  Potrf<Squares, kAll>::store_early(output, job.n, warp);
  ptx::cp_async_wait_group<0>();
  ptx::sync_block();
  Potrf<Squares, kAll> potrf(shared.triangle, shared.pivots, job.n, warp);
  const int info = potrf.run([](int) {});
  potrf.store(output);
  if (threadIdx.x == 0) job.info[blockIdx.x] = info;
}

template <int Squares = 4>
void launch(const DependentLauncher& device, const Factors& job) {
  if constexpr (Squares * kSide < kLargest)
    if (job.n > Squares * kSide) return launch<Squares + 4>(device, job);
  device.launch<kernel<Squares>, Shared<Squares>>(job.batch, 32 * kWarps<Squares>, job);
}

}  // namespace f64::resident
