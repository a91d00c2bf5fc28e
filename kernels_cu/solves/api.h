// What the library calls for its solves. Tensors arrive as addresses, and are described once.
#pragma once
#include <cstdint>
#include <vector>

using Address = uintptr_t;

// In entries: one for each axis of the batch, and then those of rows and of columns.
using Strides = std::vector<int64_t>;

enum class Engine { kTiny, kTrsv, kTrsvByFours, kResident, kDataflow };

// The shapes of T X = B, where T is n x n and B has `count` columns.
struct System {
  Engine engine;
  std::vector<int64_t> batch;  // One to four axes.
  int n, count;
  bool upper, unit;
  Strides triangle, sides, solutions;

  // Each call below needs this many bytes for its counters.
  int64_t counter_bytes() const;
};

// Solves T X = B.
void trsm(int device, Address queue, const System& system, Address counters, Address triangle,
          Address sides, Address solutions);

// The rest take a lower T. This one solves T transpose(T) X = B.
void potrs(int device, Address queue, const System& system, Address counters, Address triangle,
           Address sides, Address solutions);

// Inverts T transpose(T). `work` has the strides of the system's sides.
void potri(int device, Address queue, const System& system, Address counters, Address triangle,
           Address work, Address inverse);

// From the gradient of the factor T, whose strides are the sides', to that of T transpose(T).
void potrf_backward(int device, Address queue, const System& system, Address counters,
                    Address triangle, Address gradient, Address result);

// Throws if the driver cannot run this build on that card.
void check_device(int device);
