// What Python calls. Tensors arrive as addresses, which keeps torch's headers out of the build.
#pragma once
#include <cstdint>

using Address = uintptr_t;

// A contiguous tensor's memory.
struct Buffer {
  Address address;
  int64_t bytes;
};

// Throws if the driver cannot run this build on that card.
void check_device(int device);

// Queue 0 is the default one. These launches are as short as the call, so it takes bare addresses.
void factor_resident(int device, Address queue, Address input, Address output, int batch, int n);

// Columns `first` to `first + width` of a batch, and how the tile kernel should run on them.
// A panel that is the whole matrix climbs the ladder; a narrower one only marks the failures.
struct Panel {
  int batch, n, first, width;
  int group, band;   // See dataflow::Schedule.
  bool fast;         // Whether the matrices start on the fast rung.
  bool resume;       // Whether earlier launches have tried that rung, and left their marks.
  bool folded;       // Whether the folded kernel should try it first, if it can.
  double tolerance;  // The residual, in units, that the fast rung must prove.
  bool by_columns;   // Whether a whole matrix's factor is column-major. See kLikeLapack.

  int64_t tile_bytes() const;
  int64_t stamp_bytes() const;
};

int64_t ticket_bytes();

// Tickets and stamps must start as zeros, and be left to factor_panel ever after. The panels of one
// batch share its stamps, and each needs fresh tickets.
struct Counters {
  Buffer tickets, stamps;
};

// A batch, its factors, and the workspace for their operands.
struct Tensors {
  Buffer input, output, tiles;
  Buffer info;  // Optional. See kLikeLapack.
};

// Where a panel leaves its operands for the later ones; see dataflow::SavedOperands. With no
// columns, it leaves none.
struct Saved {
  Buffer halves, unscale;
  int rows, columns;
};

void factor_panel(int device, Address queue, const Panel& panel, const Counters& counters,
                  const Tensors& tensors, const Saved& saved);
