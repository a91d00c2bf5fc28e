// Checks the arguments from Python and picks a kernel for them.
//
// The includes go from the simplest family to the largest, which is the order to read them in.
#include "api.h"
#ifdef CHOLKIT_LIBRARY  // The library has resident kernels of its own, and no fast rung.
#include "potrf/tile/kernel.cuh"
#else
#include "potrf/resident/choose.cuh"
#include "potrf/tile/kernel.cuh"
#include "potrf/folded.cuh"
#endif

namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

// The start of a buffer that must hold at least `bytes`.
template <class T>
T* checked(const Buffer& buffer, int64_t bytes, const char* name) {
  if (buffer.bytes < bytes)
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(buffer.bytes) +
                                " bytes, but needs " + std::to_string(bytes));
  return reinterpret_cast<T*>(buffer.address);
}

// The size of the fewest equal shares of `total` that are no larger than `limit`.
int even_share(int total, int limit) { return ceil_div(total, ceil_div(total, limit)); }

dataflow::Schedule schedule_for(const Panel& panel) {
  using namespace dataflow;
  const int height = panel.n - panel.first;
  require(panel.batch > 0 && panel.width > 0 && panel.first >= 0 && height > 0,
          "a panel must hold at least one column of one matrix");
  require(panel.first % kTile == 0 && (panel.width % kTile == 0 || panel.width >= height),
          "a panel's width must be a multiple of 128");
  require(panel.group > 0, "a group must hold at least one matrix");
  require(panel.band > 0, "a band must hold at least one row");
  const int rows = ceil_div(height, kTile);
  const int columns = ceil_div(std::min(panel.width, height), kTile);
  return {panel.batch, rows, columns, even_share(panel.batch, panel.group),
          std::max(columns, even_share(rows, ceil_div(panel.band, kTile)))};
}

dataflow::SavedOperands saved_operands(const Panel& panel, const Saved& saved) {
  if (saved.columns == 0) return {};
  require(saved.rows % dataflow::kTile == 0 && saved.rows >= panel.n &&
              saved.columns >= panel.first + panel.width,
          "the saved operands must cover the panel's whole tiles");
  const int64_t rows = int64_t(panel.batch) * saved.rows;
  const int parts = panel.fast ? Rounded::kParts : Split::kParts;
  return {checked<uint16_t>(saved.halves, rows * parts * saved.columns * 2, "halves"),
          checked<float>(saved.unscale, rows * sizeof(float), "unscale"), saved.rows,
          saved.columns};
}

// A launch's end has time for about 100 MB of zeros. Marked matrices have theirs already, and a
// small matrix's accurate products hide its own.
int early_zeros(const Panel& panel, const dataflow::Schedule& schedule) {
  constexpr int kTile = dataflow::kTile, kLateTiles = (24 << 20) / (kTile * kTile);
  const bool is_small = schedule.rows * kTile <= 640;
  const bool none_late = panel.resume || panel.folded || (!panel.fast && is_small);
  const int late = none_late ? 0 : kLateTiles * schedule.columns / schedule.tasks_per_matrix();
  return std::max(0, schedule.batch * schedule.columns - late);
}

}  // namespace

void check_device(int device) { Device(device, 0).load<dataflow::kernel>(); }

#ifndef CHOLKIT_LIBRARY
void factor_resident(int device, Address queue, Address input, Address output, int batch, int n) {
  resident::launch<2, 4, 8, 12, 16>(Device(device, queue), reinterpret_cast<float*>(input),
                                    reinterpret_cast<float*>(output), batch, n);
}
#endif

int64_t Panel::tile_bytes() const {
  using namespace dataflow;
  const Schedule schedule = schedule_for(*this);
  const int64_t records = kTraced * kStrips * schedule.tiles_before(schedule.rows);
  return (int64_t(batch) * schedule.tiles_kept() + 1) * sizeof(AnyRung<OperandTile>) +
         batch * records * sizeof(TraceRecord);
}

int64_t Panel::stamp_bytes() const {
  return (1 + int64_t(batch) * ceil_div(n, dataflow::kTile)) * sizeof(dataflow::Counter);
}

int64_t ticket_bytes() { return sizeof(dataflow::Tickets); }

void factor_panel(int device_index, Address queue, const Panel& panel, const Counters& counters,
                  const Tensors& tensors, const Saved& saved) {
  using namespace dataflow;
  if (kLikeLapack ? panel.fast : panel.by_columns || tensors.info.address)
    throw std::invalid_argument("a build has either the fast rung, or `info` and `by_columns`");
  const int64_t bytes = int64_t(panel.batch) * panel.n * panel.n * sizeof(float);
  Job job;
  job.schedule = schedule_for(panel);
  job.input = checked<float>(tensors.input, bytes, "input");
  job.output = checked<float>(tensors.output, bytes, "output");
  job.n = panel.n, job.first = panel.first;
  job.aligned = rows_are_aligned(job.input, job.output, panel.n);
  job.start = panel.fast ? kFast : kAccurate;
  job.top = panel.width < panel.n ? job.start : std::max(job.start, kTopRung);
  job.resume = panel.resume;
  job.tiles = checked<AnyRung<OperandTile>>(tensors.tiles, panel.tile_bytes(), "tiles");
  job.tickets = checked<Tickets>(counters.tickets, ticket_bytes(), "tickets");
  job.stamps = checked<Counter>(counters.stamps, panel.stamp_bytes(), "stamps");
  job.saved = saved_operands(panel, saved);
  job.info = checked<int>(tensors.info, tensors.info.address ? 4l * panel.batch : 0, "info");
  job.by_columns = panel.by_columns;
  job.early_zeros = early_zeros(panel, job.schedule);
  job.limits = ResidualLimits::of(panel.n, panel.tolerance);

  const Device device(device_index, queue);
#ifndef CHOLKIT_LIBRARY
  if (panel.folded && panel.width >= panel.n) job.resume = folded::try_launch(device, job);
#endif
  if (!job.resume || job.top > job.start) launch(device, job);
}
