// The order of the float64 factor's tasks, in which each needs only earlier ones.
//
// A group of matrices advances together, panel by panel. A panel's rows go from the top down, and
// the tasks of one row are adjacent, so that they find each other's operands in L2. For six tile
// rows, in panels of two columns and with tasks of two rows:
//
//   0
//   1   2
//   3   4   7
//   3   4   8   9
//   5   6  10  11  12
//   5   6  10  11  13  14
#pragma once
#include "../float64/groups.cuh"

namespace f64 {

struct Task {
  int matrix, row, column, rows;  // In tiles.
};

struct Schedule {
  int tiles;
  int width;      // Tile columns in a panel.
  Groups groups;  // Each matrix is a chain.

  template <int Height>
  static Schedule of(int batch, int tiles, int group, int width) {
    Schedule schedule = {tiles, std::min(width, tiles)};
    int tasks = 0;
    for (int first = 0; first < tiles; first += schedule.width)
      tasks += schedule.tasks_in_panel<Height>(first);
    schedule.groups = Groups(batch, tasks, group);
    return schedule;
  }

  // With `LooksAhead`, a panel's first task comes as soon as it may: after the others of its row.
  template <int Height, bool LooksAhead>
  __device__ __forceinline__ Task task(int ticket) const {
    const auto [matrix, step] = groups.turn(ticket);
    int index = step - LooksAhead, first = 0;
#pragma unroll 1
    for (; index >= tasks_in_panel<Height>(first); first += width)
      index -= tasks_in_panel<Height>(first);

    const int columns = columns_in_panel(first);
    if constexpr (LooksAhead) {
      const int ahead = triangular(columns) + columns - 1;
      if (index == ahead) return {matrix, first + columns, first + columns, 1};
      index += index < ahead;
    }
    const int below = index - triangular(columns);
    if (below >= 0) {
      const int row = first + columns + below / columns * Height;
      return {matrix, row, first + below % columns, min(Height, tiles - row)};
    }
    int row = 0;
#pragma unroll 1
    while (index > row) index -= ++row;
    return {matrix, first + row, first + index, 1};
  }

 private:
  __host__ __device__ int columns_in_panel(int first) const { return min(width, tiles - first); }

  template <int Height>
  __host__ __device__ int tasks_in_panel(int first) const {
    const int columns = columns_in_panel(first);
    return triangular(columns) + columns * ceil_div(tiles - first - columns, Height);
  }
};

}  // namespace f64
