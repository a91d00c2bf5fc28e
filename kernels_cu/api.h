// What Python calls. Tensors arrive as addresses, which keeps torch's headers out of the build.
#pragma once
#include <cstdint>

using Address = uintptr_t;

// Throws if the driver cannot run this build on that card.
void check_device(int device);

void factor_resident(int device, Address input, Address output, int batch, int n);

// Columns `first` to `first + width` of a batch, and how the tile kernel should run on them.
// A panel that is the whole matrix climbs the ladder; a narrower one only marks the failures.
struct Panel {
  int batch, n, first, width;
  int group, band;
  bool fast;    // Whether the matrices start on the fast rung.
  bool resume;  // Whether earlier launches have tried that rung, and left their marks.
  bool folded;  // Whether the folded kernel should try it first, if the panel is a whole matrix.
  double tolerance;  // The residual, in units, that the fast rung must prove.
};

// The sizes of factor_panel's three workspaces.
int64_t tile_bytes(const Panel& panel);
int64_t ticket_bytes();
int64_t stamp_bytes(int batch, int n);

// Tickets and stamps must start as zeros, and be left to this function ever after. The launches
// that share one batch share its stamps, and each needs fresh tickets. `halves` is 0 unless later
// panels follow; see dataflow::History.
void factor_panel(int device, Address input, Address output, const Panel& panel, Address tiles,
                  Address tickets, Address stamps, Address halves, Address unscale,
                  int halves_rows, int halves_pitch);
