"""The tables that have a line for each case."""

from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from cholkit.grade.problem import Case
from cholkit.grade.results import FAILURES, Phase, Row, Status

COLOURS = {Status.PASS: "green", Status.TORCH: "yellow", **dict.fromkeys(FAILURES, "red")}


def new_table(names: Sequence[str], figures: Sequence[str]) -> Table:
    table = Table(*names, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in figures:
        table.add_column(header, justify="right")
    return table


def case_table(phase: Phase) -> Table:
    timed = any(row.mean_ns for row in phase.rows)
    headers = ["time µs", "± %", "runs", "torch µs", "speed-up"] if timed else []
    table = new_table(["case", "result"], [*headers, "units"])
    for row in phase.rows:
        timing = _timing_cells(row) if timed else []
        table.add_row(label(row.case), _result(row), *timing, _figure(row.units, ".3g"))
    if score := phase.geomean_ns():
        total = Row({}, mean_ns=score, baseline_ns=phase.baseline_geomean_ns())
        table.add_row("geometric mean", "", *_timing_cells(total), style="bold")
    return table


def _timing_cells(row: Row) -> list[str]:
    if not row.mean_ns:
        return [""] * 5
    return [
        microseconds(row.mean_ns),
        "" if row.err_ns is None else f"{100 * row.err_ns / row.mean_ns:.1f}",
        str(row.runs or ""),
        microseconds(row.baseline_ns) if row.baseline_ns else "",
        f"{row.baseline_ns / row.mean_ns:.2f}x" if row.baseline_ns else "",
    ]


def validation_table(phase: Phase) -> Table:
    losses = ["first loss", "final loss", "torch's loss"]
    times = ["median µs", "torch µs", "speed-up"]
    table = new_table(["case", "result"], ["Frobenius", "upper", *losses, *times])
    for row in phase.rows:
        cells = [_figure(error, ".2e") for error in (row.frobenius, row.upper)]
        cells += [_figure(loss, ".6f") for loss in (row.initial_loss, row.loss, row.baseline_loss)]
        if row.median_ns and row.baseline_ns:
            cells += [microseconds(row.median_ns), microseconds(row.baseline_ns)]
            cells.append(f"{row.baseline_ns / row.median_ns:.2f}x")
        table.add_row(label(row.case), _result(row), *cells)
    return table


def _result(row: Row) -> Text:
    return Text(row.status, COLOURS.get(row.status, "dim"))


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def label(case: Case) -> str:
    if "batch" in case and "n" in case:
        return f"{case['batch']}x{case['n']} {case.get('case', '')}".rstrip()
    return " ".join(f"{key}={value}" for key, value in case.items())


def microseconds(nanoseconds: float) -> str:
    return f"{nanoseconds / 1e3:.1f}"
