// How the float64 kernels see global memory: by 8x8 squares, with any strides.
#pragma once
#include "../arch/float64.cuh"
#include "../common/fragment.cuh"
#include "../solves/matrices.cuh"

namespace f64 {

// In the registers of one warp: each lane has two adjacent entries of a row. A square lies alike as
// mma's sums and as either of its operands.
constexpr int kSide = 8;
using Square = double2;
__device__ __forceinline__ int own_row(int lane = ptx::lane()) { return lane / 4; }
__device__ __forceinline__ int own_column(int lane = ptx::lane()) { return lane % 4 * 2; }

// Matrices, and how their entries lie. A line is a row or a column of adjacent entries.
struct Access {
  Matrices matrices;
  bool by_rows;
  bool paired;    // Whether each line is made of whole double2.
  bool sectored;  // Whether each also starts on a sector, of 32 bytes.

  explicit Access(const Matrices& of)
      : matrices(of), by_rows(std::abs(of.columns.stride) == 1 &&
                              (std::abs(of.rows.stride) != 1 || of.columns.size > 1)) {
    const Axis along = by_rows ? of.columns : of.rows, across = by_rows ? of.rows : of.columns;
    int64_t steps = uintptr_t(of.data) / sizeof(double) + (along.stride < 0) | across.stride;
    for (const int64_t stride : of.batch_strides) steps |= stride;
    paired = std::abs(along.stride) == 1 && (steps | along.size) % 2 == 0;
    sectored = paired && steps % 4 == 0;
  }
};

// A part of one matrix. What lies outside of it reads as zero, and is not written.
struct Window {
  double* corner;
  int64_t down, right;
  int rows, columns;
  bool by_rows, paired, sectored;

  // The matrix that starts this many entries after the first.
  static __device__ __forceinline__ Window of(const Access& access, int64_t offset) {
    const Matrices& all = access.matrices;
    return {all.data + offset, all.rows.stride, all.columns.stride, all.rows.size,
            all.columns.size,  access.by_rows,  access.paired,      access.sectored};
  }

  static __device__ __forceinline__ Window of(const Access& access, const Batch& batch,
                                              int matrix) {
    return of(access, access.matrices.offset(batch, matrix));
  }

  __device__ __forceinline__ Window from(int top, int left) const {
    Window part = *this;
    part.corner = hint::settled(at(top, left)), part.rows -= top, part.columns -= left;
    return part;
  }

  __device__ __forceinline__ Window first_rows(int count) const {
    return {corner, down, right, min(rows, count), columns, by_rows, paired, sectored};
  }

  __device__ __forceinline__ Window first_columns(int count) const {
    return {corner, down, right, rows, min(columns, count), by_rows, paired, sectored};
  }

  __device__ __forceinline__ Window transposed() const {
    return {corner, right, down, columns, rows, !by_rows, paired, sectored};
  }

  __device__ double* at(int row, int column) const { return corner + row * down + column * right; }

  // Whether a cursor's stores fill whole sectors. If not, those of lines.cuh are quicker.
  __device__ bool suits_squares() const { return sectored && (!by_rows || right == 1); }

  // Calls visit(cursor) for the window's first square. One branch here serves many accesses.
  template <class Visit>
  __device__ __forceinline__ void with_cursor(Visit visit) const;
};

// One lane's entries of a square. `Pair` says that they are one double2.
template <bool Pair>
struct Cursor {
  Window own;

  // By squares.
  __device__ __forceinline__ Cursor moved(int down, int right) const {
    return {own.from(down * kSide, right * kSide)};
  }

  __device__ bool holds(int column) const { return own.rows > 0 && column < own.columns; }

  __device__ __forceinline__ Square load() const {
    Square square = {};
    if (Pair) return ptx::ld_cs_if(holds(0), square, own.corner), square;
    ptx::ld_cs_if(holds(0), square.x, own.corner);
    ptx::ld_cs_if(holds(1), square.y, own.at(0, 1));
    return square;
  }

  // Starts its copy into shared memory.
  __device__ __forceinline__ void request(Square& to) const {
    if (Pair) return ptx::cp_async_or_zero(holds(0), &to, (const Square*)own.corner);
    ptx::cp_async_or_zero(holds(0), &to.x, own.corner);
    ptx::cp_async_or_zero(holds(1), &to.y, own.at(0, 1));
  }

  template <bool Once = false>
  __device__ __forceinline__ void store(Square square) const {
    if (Pair) return ptx::st_if<Once>(holds(0), own.corner, square);
    ptx::st_if<Once>(holds(0), own.corner, square.x);
    ptx::st_if<Once>(holds(1), own.at(0, 1), square.y);
  }
};

template <class Visit>
__device__ __forceinline__ void Window::with_cursor(Visit visit) const {
  const int lane = hint::fresh_lane();
  const Window own = from(own_row(lane), own_column(lane));
  if (by_rows && paired && right == 1)
    visit(Cursor<true>{{own.corner, down, 1, own.rows, own.columns}});
  else
    visit(Cursor<false>{own});
}

}  // namespace f64
