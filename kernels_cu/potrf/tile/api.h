// What Python calls in a module that has the tile kernel. Tensors arrive as addresses, which keeps
// torch's headers out of the build.
#pragma once
#include <cstdint>
#include <memory>
#include <tuple>

using Address = uintptr_t;

// Throws if the driver cannot run this build on that card.
void check_device(int device);

// All of a launch but its addresses.
struct PanelPlan;

// Plans columns `first` to `first + width` of a batch. A panel that is the whole matrix climbs the
// ladder; a narrower one only marks the failures. Also returns the bytes of its tiles and stamps.
std::tuple<std::shared_ptr<PanelPlan>, int64_t, int64_t> plan_panel(
    int device, int batch, int n, int first, int width,
    int group, int band,  // See dataflow::Schedule.
    bool fast,            // Whether the matrices start on the fast rung.
    bool resume,          // Whether earlier launches have tried that rung, and left their marks.
    bool folded,          // Whether the folded kernel should try it first, if it can.
    bool by_columns,      // Whether a whole matrix's factor is column-major.
    double tolerance,     // The residual, in units, that the fast rung must prove.
    int saved_rows, int saved_columns);  // See dataflow::SavedOperands. Zeros if it saves none.

int64_t ticket_bytes();

// Queue 0 is the default one. `info` may be 0, and so may the last two if no operands are saved.
// A build with LAPACK's conventions may write a row-major factor over its input.
//
// Tickets and stamps must start as zeros, and be left to this function ever after. The panels of
// one batch share its stamps, and each needs fresh tickets.
void factor_panel(const std::shared_ptr<PanelPlan>& plan, Address queue, Address input,
                  Address output, Address info, Address tiles, Address tickets, Address stamps,
                  Address halves, Address unscale);
