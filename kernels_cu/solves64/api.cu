// The root of the float64 solves.
#include "../arch/float64.cuh"

using Real = double;

#include "../solves/routines.cuh"
#include "relayed.cuh"
#include "resident.cuh"
#include "tile.cuh"
#include "lauum.cuh"

namespace by_tiles {

int largest_resident() { return f64::resident_trsm::kLargest; }

// What suffices for the relay suffices for stamps too.
int64_t counter_bytes(int batch, int n, int count) {
  if (f64::relayed_trsm::suits(batch, n, count))
    return f64::relayed_trsm::counter_bytes(batch, n, count);
  return f64::tile_trsm::counter_bytes(batch, count);
}

void solve(const DependentLauncher& device, Engine engine, const Sweep<Matrices>& sweep,
           dataflow::Counter* counters) {
  const auto by_squares = accessed_by<f64::Access>(sweep);
  if (engine == Engine::kResident) return f64::resident_trsm::launch(device, by_squares);
  if (f64::relayed_trsm::suits(sweep.batch.count, sweep.n, sweep.count, device.multiprocessors()))
    return f64::relayed_trsm::launch(device, by_squares, counters);
  f64::tile_trsm::launch(device, by_squares, counters);
}

void multiply(const DependentLauncher& device, const Batch& batch, double scale,
              const Matrices& left, const Matrices& right, const Matrices& to) {
  using f64::Access;
  f64::lauum::launch(device, {batch, to.rows.size, scale, Access(left), Access(right), Access(to)});
}

}  // namespace by_tiles
