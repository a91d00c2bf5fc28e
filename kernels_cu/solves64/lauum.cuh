// The float64 form of solves/lauum.cuh. A thread block makes one tile on or below the diagonal.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../float64/lines.cuh"
#include "../float64/product.cuh"

namespace f64::lauum {

struct Job {
  Batch batch;
  int n;
  double scale;
  Access left, right, result;
};

// Blanks what lies below the diagonal, in an operand whose corner is `below` it.
class UpperPart {
 public:
  __device__ __forceinline__ explicit UpperPart(int below) {
    const int lane = hint::fresh_lane();
    own_ = below + own_row(lane) - lane % 4;
  }

  __device__ __forceinline__ Square operator()(Square square, int row, int column) const {
    return {column - own_ >= row ? square.x : 0, column - own_ >= row - 4 ? square.y : 0};
  }

 private:
  int own_;
};

// What lies on or below the diagonal, of the tile at (top, left).
template <int Squares, class Memory>
__device__ __forceinline__ void store_mirrored(Sums<1, Squares>& sums, const Job& job, int matrix,
                                               int top, int left, Memory& memory, int warp) {
  sums.for_each([&](int, int, Square& sum) { sum = {job.scale * sum.x, job.scale * sum.y}; });
  const auto store = [&](const Window& result) {
    const int lane = hint::fresh_lane(), below = own_row(lane) - own_column(lane);
    sums.for_each_in(result.from(top, left), warp, [&](auto to, int i, int j, const Square& sum) {
      const int offset = top + warp * kBlock - left + (i - j) * kSide;
      if (offset > 0) to.store(sum);
      if (offset != 0) return;
      ptx::st_if<false>(below >= 0 && to.holds(0), to.own.at(0, 0), sum.x);
      ptx::st_if<false>(below >= 1 && to.holds(1), to.own.at(0, 1), sum.y);
    });
  };
  const Window result = Window::of(job.result, job.batch, matrix);
  if (result.sectored) return store(result), store(result.transposed());

  constexpr int kAll = Squares / 2;
  const Staged<kAll, 1, Squares> staged(sums, memory, warp);
  const auto entry = [&](int i, int j, int row, int column) {
    const bool is_below = top - left + (i - j) * kSide + row >= column;
    return is_below ? staged(i, j, row, column) : staged(j, i, column, row);
  };
  store_by_lines<kAll>(staged.part_of(result.from(top, left)), warp, entry);
  if (top > left)
    store_by_lines<kAll>(staged.part_of(result.transposed().from(top, left)), warp, staged);
}

using Shared = Stage<1>[3];

__global__ void __launch_bounds__(kThreads, 3) kernel(const __grid_constant__ Job job) {
  auto& stages = ptx::shared_memory<Shared>();
  // Row by row, so that the longest sums start first.
  const unsigned tiles = triangular(ceil_div(job.n, kTile));
  const int matrix = blockIdx.x / tiles, index = blockIdx.x % tiles;
  int row = std::sqrt(2.0f * index);
  row -= triangular(row) > index;
  const int top = row * kTile, left = (index - triangular(row)) * kTile;
  const auto rows = [&](const Access& of, int first) {
    return Window::of(of, job.batch, matrix).from(first, top);
  };
  await_earlier_kernels();

  // Below the diagonal, the two sides change places.
  Sums<1> sums = {};
  const int columns = job.n - top, edge = min(kTile, columns);
  multiply(sums, stages, rows(job.right, top), rows(job.left, left), 0, edge, hint::uniform_warp(),
           UpperPart(0), UpperPart(left - top));
  if (edge < columns)
    multiply(sums, stages, rows(job.right, top), rows(job.left, left), edge, columns,
             hint::uniform_warp());
  store_mirrored(sums, job, matrix, top, left, stages, hint::uniform_warp());
}

// Up to n = 32, a tile would be mostly empty. A warp makes 16 rows, straight from global memory.
constexpr int kSmallSquares = 4;
using SmallShared = Staged<2, 1, kSmallSquares>::Room;

__global__ void __launch_bounds__(64) small_kernel(const __grid_constant__ Job job) {
  const int warp = hint::uniform_warp(), below = own_row() - own_column();
  const auto load_upper = [&](const Access& of, int top, auto& squares) {
    Window::of(of, job.batch, blockIdx.x).with_cursor([&](auto corner) {
#pragma unroll
      for (int i = 0; i < int(sizeof(squares) / sizeof(squares[0])); ++i)
#pragma unroll
        for (int k = 0; k < kSmallSquares; ++k) {
          const Square square = k >= top + i ? corner.moved(top + i, k).load() : Square{};
          const int above = (k - top - i) * kSide - below;
          squares[i][k] = {above >= 0 ? square.x : 0, above >= -1 ? square.y : 0};
        }
    });
  };
  Square own[2][kSmallSquares], other[kSmallSquares][kSmallSquares];
  await_earlier_kernels();
  load_upper(job.right, 2 * warp, own), load_upper(job.left, 0, other);
  Sums<1, kSmallSquares> sums = {};
#pragma unroll
  for (int j = 0; j < kSmallSquares; ++j)
#pragma unroll
    for (int k = 0; k < kSmallSquares; ++k)
      if (k >= j) ptx::mma_m16n8k8(sums.at[0][j], sums.at[1][j], own[0][k], own[1][k], other[j][k]);
  store_mirrored(sums, job, blockIdx.x, 0, 0, ptx::shared_memory<SmallShared>(), warp);
}

inline void launch(const DependentLauncher& device, const Job& job) {
  const int batch = job.batch.count;
  if (job.n <= kSmallSquares * kSide)
    return device.launch<small_kernel, SmallShared>(batch, 64, job);
  device.launch<kernel, Shared>(batch * triangular(ceil_div(job.n, kTile)), kThreads, job);
}

}  // namespace f64::lauum
