"""Prints the phases `profile` and `ncu`: a heading and a table of kernels for each case."""

from collections.abc import Mapping, Sequence

from rich.table import Table

from cholkit.formats.cases import Axes
from cholkit.formats.results import KernelCounters, KernelTime, Phase, Profile, Route, Status
from cholkit.grade.declaration import Mode
from cholkit.grade.profile.counters import PEAKS
from cholkit.grade.profile.names import short_name
from cholkit.grade.tables import microseconds, new_table, print_table
from cholkit.terminal import say


def print_kernels(phase: Phase, axes: Axes, mode: Mode) -> None:
    labels = axes.distinct_labels([row.case for row in phase.rows])
    for label, row in zip(labels, phase.rows, strict=True):
        if row.profile:
            values = [(metric, row.metrics.get(metric.name)) for metric in mode.columns]
            figures = [metric.text(value) for metric, value in values if value is not None]
            say(f"\n{label}: {', '.join([row.status, *figures])}")
            _print_profile(row.profile, mode.glosses)
        elif row.counters:
            say(f"\n{label}")
            print_table(_counter_table(row.counters))
        if row.message and row.status in (Status.PASS, Status.UNCOUNTED):
            say(row.message)  # The report's notes give the other rows' reasons.
    if any(row.profile or row.counters for row in phase.rows):
        say("")


def _print_profile(profile: Profile, glosses: Mapping[str, str]) -> None:
    if profile.route:
        say(f"route: {_describe(profile.route)}")
    for name, tally in profile.tallies.items():
        if tally:
            counts = (f"{count} {glosses.get(label, label)}" for label, count in tally.items())
            say(f"{name}: {', '.join(counts)}")
    if profile.kernels:
        print_table(_time_table(profile.kernels))
    else:
        say("torch's profiler saw no work on the GPU: there was none, or CUPTI cannot trace")


def _describe(route: Route) -> str:
    if route.in_place_of:
        return f"{route.engine}, because {route.in_place_of} could not be built"
    return " ".join([route.engine, *(f"{name}={value}" for name, value in route.settings.items())])


def _time_table(kernels: Sequence[KernelTime]) -> Table:
    table = new_table(["kernel"], ["launches", "total µs", "share %"])
    total_ns = sum(kernel.total_ns for kernel in kernels)

    def cells(launches: int, time_ns: float) -> list[str]:
        return [str(launches), microseconds(time_ns), f"{100 * time_ns / (total_ns or 1):.1f}"]

    for kernel in kernels:
        table.add_row(short_name(kernel.name), *cells(kernel.launches, kernel.total_ns))
    if len(kernels) > 1:
        table.add_row("all", *cells(sum(each.launches for each in kernels), total_ns), style="bold")
    return table


def _counter_table(kernels: Sequence[KernelCounters]) -> Table:
    amounts = ["launches", "total µs", "read MB", "written MB"]
    peaks = [f"{unit} %" for unit in PEAKS]
    table = new_table(["kernel"], [*amounts, *peaks, "highest", "occupancy %", "registers"])
    for kernel in kernels:
        table.add_row(
            short_name(kernel.name),
            str(kernel.launches),
            _cell(kernel.total_ns, unit=1e3),
            *(_cell(size, 2, unit=1e6) for size in (kernel.read_bytes, kernel.written_bytes)),
            *map(_cell, kernel.percent_of_peak.values()),
            kernel.highest or "n/a",
            _cell(kernel.occupancy),
            _cell(kernel.registers, 0),
        )
    return table


def _cell(value: float | None, decimals: int = 1, unit: float = 1) -> str:
    return "n/a" if value is None else f"{value / unit:.{decimals}f}"
