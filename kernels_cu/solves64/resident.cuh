// trsm for n up to 128: a thread block holds the whole triangle, and each of its warps solves 16
// right-hand sides.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../float64/lines.cuh"
#include "../float64/trsm.cuh"
#include "sides.cuh"

namespace f64::resident_trsm {

constexpr int kLargest = 16 * kSide;

template <int Squares>
constexpr int kWarpsOf = Squares <= 4 ? 2 : 4;

template <int Squares>
union Shared {
  Triangle<Squares> triangle;
  typename Staged<kWarpsOf<Squares>, 1, Squares>::Room solutions;
};

template <int Squares>
__global__ void __launch_bounds__(32 * kWarpsOf<Squares>, Squares <= 4 ? 10 : Squares <= 8 ? 4 : 2)
    kernel(const __grid_constant__ Sweep<Access> sweep) {
  constexpr int kHeight = kWarpsOf<Squares> * kBlock;
  auto& shared = ptx::shared_memory<Shared<Squares>>();
  auto& triangle = shared.triangle;
  const unsigned shares = ceil_div(sweep.count, kHeight), matrix = blockIdx.x / shares;
  const int top = blockIdx.x % shares * kHeight, warp = hint::uniform_warp();
  const int size = ceil_div(sweep.n, kSide);
  await_earlier_kernels();
  triangle.template request<kWarpsOf<Squares>>(Window::of(sweep.triangle, sweep.batch, matrix),
                                               size, warp);
  Sums<1, Squares> sums = {};
  subtract_sides(sums, sweep, matrix, top, 0, warp);
  invert_pivots<kWarpsOf<Squares>>(triangle, sweep.n, sweep.unit, warp);
  if (top + warp * kBlock < sweep.count) trsm(sums, triangle, sweep.n);
  const Window solutions = Window::of(sweep.solutions, sweep.batch, matrix).from(top, 0);
  if (!solutions.suits_squares()) ptx::sync_block();  // They will replace the triangle.
  store_tile<kWarpsOf<Squares>>(sums, solutions, shared.solutions, warp);
}

template <int Squares = 4>
void launch(const DependentLauncher& device, const Sweep<Access>& sweep) {
  if constexpr (Squares * kSide < kLargest)
    if (sweep.n > Squares * kSide) return launch<Squares + 4>(device, sweep);
  const int blocks = sweep.batch.count * ceil_div(sweep.count, kWarpsOf<Squares> * kBlock);
  device.launch<kernel<Squares>, Shared<Squares>>(blocks, 32 * kWarpsOf<Squares>, sweep);
}

}  // namespace f64::resident_trsm
