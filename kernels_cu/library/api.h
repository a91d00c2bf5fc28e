// What the library calls, beside the tile kernel. Tensors arrive as addresses.
#pragma once
#include <cstdint>

int largest_small();

// For n up to that, in one launch that also writes LAPACK's `info`. Both batches are dense, and
// each is row-major unless it goes by columns. It reads and writes lower triangles.
void factor_small(int device, uintptr_t queue, uintptr_t input, uintptr_t output, uintptr_t info,
                  int64_t batch, int n, bool input_by_columns, bool output_by_columns);

// Turns row-major lower triangular matrices into column-major ones, in place.
void transpose_factors(int device, uintptr_t queue, uintptr_t factors, int64_t batch, int n);

// Copies column-major lower triangles into row-major ones. `to` may be `from`.
void transpose_inputs(int device, uintptr_t queue, uintptr_t from, uintptr_t to, int64_t batch,
                      int n);

// Throws if the driver cannot run this build on that card.
void check_device(int device);
