// The factor of any size, left-looking, in one persistent launch.
//
// A task finishes a tile on the diagonal, or one or two below it. It subtracts the products of the
// columns to its left as they appear, and reads those from the factor itself.
#pragma once
#include "../arch/dependent_launch.cuh"
#include "../float64/worker.cuh"
#include "job.cuh"
#include "relayed_column.cuh"
#include "schedule.cuh"

namespace f64::tile {

// The kernel's three forms.
template <int Strips, bool Relayed>
struct Form {
  static constexpr int kStrips = Strips, kBlocks = Relayed ? 2 : kBlocksAtOnce<Strips>;
  static constexpr bool kRelayed = Relayed;

  using Diagonal = Potrf<kTileSquares, kWarps, Relayed>;

  struct Shared : TileShared<Strips, Relayed ? 4 : 3> {
    typename Diagonal::Pivots pivots;
    Task task;
  };
};
using Short = Form<1, false>;
using Tall = Form<2, false>;
using Relayed = Form<1, true>;  // For few matrices, whose chain of diagonal tiles bounds the time.

// The last two start as zeros.
struct Job : Factors {
  Schedule schedule;
  Counter* counters;      // The tickets, and a stamp for each tile row.
  RelayedColumn* relays;  // For each tile column but the last.
};

template <class F>
class TileTask {
  using Shared = typename F::Shared;

 public:
  __device__ __forceinline__ TileTask(const Job& job, Shared& shared, Worker& worker)
      : job_(job), shared_(shared), worker_(worker), task_(shared.task),
        left_(ptx::shfl(task_.column, 0) * kTile) {}

  __device__ __forceinline__ void run() {
    ptx::vote_any(task_.row == task_.column) ? factor_diagonal() : solve_below();
  }

 private:
  static __device__ int warp() { return hint::uniform_warp(); }
  __device__ Window input() const { return job_.matrix(job_.input, task_.matrix); }
  __device__ Window factor() const { return job_.matrix(job_.output, task_.matrix); }
  __device__ Window own_rows(const Window& of) const {
    return of.from(task_.row * kTile, 0).first_rows(task_.rows * kTile);
  }
  __device__ Window own_tile(const Window& of) const {
    return own_rows(of).from(0, task_.column * kTile);
  }
  __device__ Counter* stamp(int row) const {
    return job_.counters + 1 + int64_t(task_.matrix) * job_.schedule.tiles + row;
  }

  __device__ RelayedColumn& relay(int column) const {
    return job_.relays[int64_t(task_.matrix) * (job_.schedule.tiles - 1) + column];
  }

  template <int Height>
  __device__ __forceinline__ void add_columns(Sums<Height>& sums, int first, int end) {
#pragma unroll 1
    while (first < end) {
      const int lane = hint::fresh_lane();
      if (ready_ <= first)
        ready_ = worker_.await(*stamp(lane < task_.rows ? task_.row + lane : task_.column), first);
      const int last = min(ready_, end);
      multiply(sums, shared_.stages, own_rows(factor()), factor().from(task_.column * kTile, 0),
               first, last, warp());
      first = last;
    }
  }

  // The diagonal's terms all have one sign, so short sums lose far less than a long one.
  __device__ __forceinline__ void factor_diagonal() {
    constexpr int kLongestSum = 8 * kTile;
    const int n = min(job_.n - left_, kTile), size = ceil_div(n, kSide);
    shared_.triangle.template request<kWarps>(own_tile(input()), size, warp());
    F::Diagonal::store_early(own_tile(factor()), n, warp());
    if constexpr (F::kRelayed) shared_.pivots.init(warp());
    ptx::cp_async_wait_group<0>();
#pragma unroll 1
    for (int first = 0; first < left_; first += kLongestSum) {
      Sums<1> sums = {};
      add_columns(sums, first, min(first + kLongestSum, left_ - F::kRelayed * kTile));
      if (F::kRelayed && first + kLongestSum >= left_)
        relay(task_.column - 1).add_below(sums, (SharedSquare*)shared_.stages, warp());
      const int top = 2 * warp();
      const OwnSquares own(shared_.triangle.squares + top);
      sums.for_each([&](int i, int j, const Square& sum) {
        Square& rest = own[shared_.triangle.index(i, j)];
        if (j <= top + i) rest = {rest.x - sum.x, rest.y - sum.y};
      });
    }
    ptx::sync_block();

    typename F::Diagonal potrf(shared_.triangle, shared_.pivots, n, warp());
    RelayedColumn* to = F::kRelayed ? hint::settled(&relay(task_.column)) : nullptr;
    const int info = potrf.run([&](int j) {
      if constexpr (F::kRelayed)
        if (left_ + kTile < job_.n)
          to->post_diagonal(shared_.triangle, j, shared_.pivots.inverses[j]);
    });
    potrf.store(own_tile(factor()));
    // A relay runs ahead of the stamps. This row's must follow the last tile's, and `info` the last
    // diagonal tile's.
    if (F::kRelayed && left_ > 0)
      worker_.await(*stamp(task_.row - hint::fresh_lane() % 2), left_ - 1);
    if (threadIdx.x == 0) {
      if (left_ == 0) job_.info[task_.matrix] = info;
      if (left_ > 0 && info > 0) atomicCAS(job_.info + task_.matrix, 0, left_ + info);
    }
    worker_.publish(stamp(task_.row), 1, left_ + kTile);
  }

  // Each term is rounded to the size of the sum so far. Starting from the input suits entries that
  // cancel early, and starting from zero suits the others. So a long sum does the first, parks what
  // is left in the factor's memory, and does the second.
  __device__ __forceinline__ void solve_below() {
    constexpr int kParkedAt = 4 * kTile, kLongestSum = 12 * kTile;
    Sums<F::kStrips> sums = {};
    store_mirrored_zeros();
#pragma unroll 1
    for (int first = 0;;) {
      const bool is_long = left_ > kLongestSum, is_parked = first == kParkedAt;
      const int end = !is_long ? left_ : first == 0 ? kParkedAt : is_parked ? left_ - kTile : left_;
      if (!is_parked) sums.subtract(own_tile(first == 0 ? input() : factor()), warp());
      add_columns(sums, first, end);
      if ((first = end) == left_) break;
      if (is_parked) continue;
      sums.for_each_in(own_tile(factor()), warp(), [](auto to, int, int, Square& sum) {
        to.store({-sum.x, -sum.y}), sum = {};
      });
    }

    DiagonalTile& triangle = shared_.triangle;
    if constexpr (F::kRelayed) {
      const int depth = task_.row - task_.column;
      relay(task_.column).solve(sums, triangle, own_tile(factor()), depth, warp());
    } else {
      worker_.await(*stamp(task_.column), left_);
      triangle.request<kWarps>(factor().from(left_, left_), kTileSquares, warp());
      invert_pivots<kWarps>(triangle, kTile, false, warp());
      trsm(sums, triangle, kTile);
      store_tile<kWarps>(sums, own_tile(factor()), shared_.stages, warp());
    }
    worker_.publish(stamp(task_.row), task_.rows, left_ + kTile);
  }

  __device__ __forceinline__ void store_mirrored_zeros() const {
    const Window mirrored = own_tile(factor().transposed()).first_columns(kTile);
    store_by_lines<kWarps, true>(mirrored, warp(), [](auto...) { return 0.0; });
  }

  const Job& job_;
  Shared& shared_;
  Worker& worker_;
  const Task& task_;  // In shared memory, where it takes no registers.
  const int left_;
  int ready_ = 0;  // The columns that both operands are known to have.
};

template <class F>
__global__ void __launch_bounds__(kThreads, F::kBlocks) kernel(const __grid_constant__ Job job) {
  auto& shared = ptx::shared_memory<typename F::Shared>();
  Worker worker(shared.told);
  await_earlier_kernels();
  const int tasks = job.schedule.groups.tickets();
  const auto place = [&](int ticket) {
    shared.task = job.schedule.task<F::kStrips, F::kRelayed>(ticket);
  };
  while (worker.draw(*job.counters, tasks, place)) TileTask<F>(job, shared, worker).run();
}

template <class F>
void launch(const DependentLauncher& device, Job job, int group, int width, int blocks_at_once) {
  job.schedule = Schedule::of<F::kStrips>(job.batch, ceil_div(job.n, kTile), group, width);
  const int room = std::min(blocks_at_once, +F::kBlocks) * device.multiprocessors();
  const int blocks = std::min(job.schedule.groups.tickets(), room);
  device.launch<kernel<F>, typename F::Shared>(blocks, kThreads, job);
}

}  // namespace f64::tile
