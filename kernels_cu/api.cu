// Checks the arguments from Python and picks a kernel for them.
//
// The includes go from the simplest family to the largest, which is the order to read them in.
#include "api.h"
#include "resident/choose.cuh"
#include "dataflow/kernel.cuh"
#include "dataflow/folded.cuh"

namespace {

template <class T>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

// The size of the fewest equal shares of `total` that are no larger than `limit`.
int even_share(int total, int limit) { return ceil_div(total, ceil_div(total, limit)); }

dataflow::Schedule schedule_for(const Panel& panel) {
  using namespace dataflow;
  const int height = panel.n - panel.first;
  require(panel.first % kTile == 0 && (panel.width % kTile == 0 || panel.width >= height),
          "a panel's width must be a multiple of 64");
  require(panel.group > 0, "a group must hold at least one matrix");
  require(panel.band >= kTile, "a band must hold at least 64 rows");
  const int rows = ceil_div(height, kTile);
  const int columns = ceil_div(std::min(panel.width, height), kTile);
  return {panel.batch, rows, columns, even_share(panel.batch, panel.group),
          std::max(columns, even_share(rows, panel.band / kTile))};
}

}  // namespace

void check_device(int device) { Device(device).load<dataflow::kernel>(); }

void factor_resident(int device, Address input, Address output, int batch, int n) {
  resident::launch<2, 4, 8, 12, 16>(Device(device), pointer<float>(input), pointer<float>(output),
                                    batch, n);
}

int64_t tile_bytes(const Panel& panel) {
  using namespace dataflow;
  const Schedule schedule = schedule_for(panel);
  const int64_t each = sizeof(AnyRung<Tile>) + kTraced * kStrips * sizeof(TraceRecord);
  return each * panel.batch * schedule.tiles_before(schedule.rows);
}

int64_t ticket_bytes() { return sizeof(dataflow::Tickets); }

int64_t stamp_bytes(int batch, int n) {
  return (1 + int64_t(batch) * ceil_div(n, dataflow::kTile)) * sizeof(dataflow::Counter);
}

void factor_panel(int device, Address input, Address output, const Panel& panel, Address tiles,
                  Address tickets, Address stamps, Address halves, Address unscale,
                  int halves_rows, int halves_pitch) {
  using namespace dataflow;
  const Schedule schedule = schedule_for(panel);
  const Rung start = panel.fast ? kFast : kAccurate;
  const Rung top = panel.width < panel.n ? start : std::max(start, kTopRung);
  float *from = pointer<float>(input), *to = pointer<float>(output);
  const History history{pointer<uint16_t>(halves), pointer<float>(unscale), halves_rows,
                        halves_pitch};
  Job job{from, to, panel.n, rows_are_aligned(from, to, panel.n), panel.first,
          schedule, schedule.tasks_per_matrix(), start, top, panel.resume,
          pointer<AnyRung<Tile>>(tiles), pointer<Tickets>(tickets), pointer<Counter>(stamps),
          history, ResidualLimits::of(panel.n, panel.tolerance)};
  const Device current(device);
  if (panel.folded && panel.width >= panel.n) job.resume = folded::try_launch(current, job);
  if (!job.resume || top > start) launch(current, job);
}
