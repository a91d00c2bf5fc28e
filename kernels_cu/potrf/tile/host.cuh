// Checks and plans a launch of the tile kernel, once, so that each call only adds its addresses.
#pragma once
#include "api.h"
#include "kernel.cuh"

#include <algorithm>

struct PanelPlan {
  int device, blocks;
  bool folded;
  dataflow::Job job;
};

// The module's root defines it, since it knows which kernels there are.
static void launch_panel(const Device& device, const PanelPlan& plan, dataflow::Job& job);

namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

// The size of the fewest equal shares of `total` that are no larger than `limit`.
int even_share(int total, int limit) { return ceil_div(total, ceil_div(total, limit)); }

dataflow::Schedule schedule_for(int batch, int height, int width, int group, int band) {
  using dataflow::kTile;
  require(batch > 0 && width > 0 && height > 0,
          "a panel must hold at least one column of one matrix");
  require(group > 0, "a group must hold at least one matrix");
  require(band > 0, "a band must hold at least one row");
  const int rows = ceil_div(height, kTile), columns = ceil_div(std::min(width, height), kTile);
  return {batch, rows, columns, even_share(batch, group), even_share(rows, ceil_div(band, kTile))};
}

// A launch's end has time for about 100 MB of zeros. Marked matrices have theirs already, and a
// small matrix's accurate products hide its own.
int early_zeros(const dataflow::Job& job, bool folded) {
  constexpr int kTile = dataflow::kTile, kLateTiles = (24 << 20) / (kTile * kTile);
  const dataflow::Schedule& schedule = job.schedule;
  const bool is_small = schedule.rows * kTile <= 640;
  const bool none_late = job.resume || folded || (job.start != kFast && is_small);
  const int late = none_late ? 0 : kLateTiles * schedule.columns / schedule.tasks_per_matrix();
  return std::max(0, schedule.batch * schedule.columns - late);
}

int64_t tile_bytes(const dataflow::Schedule& schedule) {
  using namespace dataflow;
  const int64_t batch = schedule.batch;
  const int64_t records = kTraced * kStrips * schedule.tiles_before(schedule.rows);
  return (batch * schedule.tiles_kept() + 1) * sizeof(AnyRung<OperandTile>) +
         batch * records * sizeof(TraceRecord);
}

template <class T>
void point(T*& pointer, Address address) {
  pointer = reinterpret_cast<T*>(address);
}

}  // namespace

void check_device(int device) { Device(device, 0).load<dataflow::kernel>(); }

int64_t ticket_bytes() { return sizeof(dataflow::Tickets); }

std::tuple<std::shared_ptr<PanelPlan>, int64_t, int64_t> plan_panel(
    int device, int batch, int n, int first, int width, int group, int band, bool fast, bool resume,
    bool folded, bool by_columns, double tolerance, int saved_rows, int saved_columns) {
  using namespace dataflow;
  require(traits::kFastRung || !fast, "this build has no fast rung");
  require(traits::kLikeLapack || !by_columns, "this build has no column-major factors");
  require(first >= 0 && first % kTile == 0 && (width % kTile == 0 || width >= n - first),
          "a panel's width must be a multiple of 128");
  require(saved_columns == 0 ||
              (saved_rows % kTile == 0 && saved_rows >= n && saved_columns >= first + width),
          "the saved operands must cover the panel's whole tiles");
  Job job = {};
  job.schedule = schedule_for(batch, n - first, width, group, band);
  const int rows = job.schedule.rows;
  job.schedule.twin = fast && first == 0 && width >= n && rows > 1 &&
                      batch * rows <= multiprocessors(device);
  job.n = n;
  job.first = first;
  job.start = fast ? kFast : kAccurate;
  job.top = width < n ? job.start : std::max(job.start, traits::kTopRung);
  job.resume = resume;
  job.saved.rows = saved_rows;
  job.saved.columns = saved_columns;
  job.by_columns = by_columns;
  job.early_zeros = early_zeros(job, folded);
  job.limits = ResidualLimits::of(n, tolerance);

  const int tasks = batch * job.schedule.tasks_per_matrix();
  const PanelPlan plan = {device, std::min(tasks, multiprocessors(device)), folded && width >= n,
                          job};
  const int64_t note_bytes = traits::kLikeLapack ? sizeof(RowNote) * batch * n : 0;
  return {std::make_shared<PanelPlan>(plan), resume && !kClimbs ? 0 : tile_bytes(job.schedule),
          stamp_count(batch, n) * sizeof(Counter) + note_bytes};
}

void factor_panel(const std::shared_ptr<PanelPlan>& plan, Address queue, Address input,
                  Address output, Address info, Address tiles, Address tickets, Address stamps,
                  Address halves, Address unscale) {
  require(traits::kLikeLapack || !info, "this build writes no `info`");
  require(input != output || (traits::kLikeLapack && !plan->job.by_columns),
          "this build or this order cannot factor in place");
  if (!dataflow::kClimbs && plan->job.resume) return;
  dataflow::Job job = plan->job;
  point(job.input, input);
  point(job.output, output);
  point(job.info, info);
  point(job.tiles, tiles);
  point(job.tickets, tickets);
  point(job.stamps, stamps);
  point(job.saved.halves, halves);
  point(job.saved.unscale, unscale);
  job.aligned = rows_are_aligned(job.input, job.output, job.n);
  launch_panel(Device(plan->device, queue), *plan, job);
}
