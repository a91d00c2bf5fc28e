"""Which metrics to ask Nsight Compute for, and how a kernel's launches add up."""

from collections.abc import Sequence

from cholkit.formats.results import KernelCounters
from cholkit.grade.profile.ncu_csv import Launch

DURATION = "gpu__time_duration.sum"
READ = "dram__bytes_read.sum"
WRITTEN = "dram__bytes_write.sum"
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
REGISTERS = "launch__registers_per_thread"
# All over the elapsed time, idle multiprocessors included, so that they can be compared.
PEAKS = {
    unit: f"{counter}.avg.pct_of_peak_sustained_elapsed"
    for unit, counter in {
        "DRAM": "dram__throughput",
        "L2": "lts__throughput",
        "L1": "l1tex__throughput",
        "SM": "sm__throughput",
        "issue": "sm__issue_active",
        "tensor": "sm__pipe_tensor_cycles_active",
    }.items()
}
METRICS = (DURATION, READ, WRITTEN, *PEAKS.values(), OCCUPANCY, REGISTERS)


def add_up(launches: Sequence[Launch]) -> list[KernelCounters]:
    """A record for each kernel, the longest first."""
    by_name: dict[str, list[Launch]] = {}
    for launch in launches:
        by_name.setdefault(launch.name, []).append(launch)
    return sorted(map(_kernel, by_name.values()), key=lambda kernel: -(kernel.total_ns or 0))


def _kernel(launches: Sequence[Launch]) -> KernelCounters:
    percentages = {unit: _mean(launches, metric) for unit, metric in PEAKS.items()}
    return KernelCounters(
        launches[0].name,
        len(launches),
        total_ns=_total(launches, DURATION),
        read_bytes=_total(launches, READ),
        written_bytes=_total(launches, WRITTEN),
        percent_of_peak=percentages,
        highest=_highest(percentages),
        occupancy=_mean(launches, OCCUPANCY),
        registers=_mean(launches, REGISTERS),
    )


def _total(launches: Sequence[Launch], metric: str) -> float | None:
    """None unless every launch has the metric: a part would pass for the whole."""
    if all(metric in launch.metrics for launch in launches):
        return sum(launch.metrics[metric] for launch in launches)
    return None


def _mean(launches: Sequence[Launch], metric: str) -> float | None:
    """Weighted by duration."""
    known = [launch.metrics for launch in launches if metric in launch.metrics]
    pairs = [(metrics[metric], metrics.get(DURATION) or 1) for metrics in known]
    if not pairs:
        return None
    return round(sum(value * time for value, time in pairs) / sum(time for _, time in pairs), 2)


def _highest(percentages: dict[str, float | None]) -> str | None:
    # SM is the busiest of its parts, so a tie goes to the part, which comes later.
    known = {unit: value for unit, value in reversed(percentages.items()) if value}
    return max(known, key=known.__getitem__, default=None)
