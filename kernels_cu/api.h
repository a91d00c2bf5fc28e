// What Python calls. Tensors arrive as addresses, which keeps torch's headers out of the build.
#pragma once
#include <cstdint>
#include <utility>

using Address = uintptr_t;

void factor_resident(int device, Address input, Address output, int batch, int n);

// Columns `first` to `first + width` of a batch, and how the tile kernel should run on them.
struct Panel {
  int batch, n, first, width;
  int height, group, occupancy;
};

// The bytes of tiles and of counters that factor_panel needs.
std::pair<int64_t, int64_t> panel_workspace(const Panel& panel);

// The counters must start as zeros and be left to this function ever after. `halves` is 0
// unless later panels follow; see dataflow::History.
void factor_panel(int device, Address input, Address output, const Panel& panel, Address tiles,
                  Address counters, Address halves, Address unscale, int halves_rows,
                  int halves_pitch);
