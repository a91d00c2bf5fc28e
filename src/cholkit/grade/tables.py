"""The tables that have a line for each case."""

from collections.abc import Sequence
from typing import Any

import click
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from cholkit.formats.results import FAILURES, Phase, Row, Run, Status
from cholkit.grade.declaration import Declaration, Metric
from cholkit.terminal import escape_controls

COLOURS = {Status.PASS: "green", Status.TORCH: "yellow", **dict.fromkeys(FAILURES, "red")}


class _TextTable(Table):
    """Rich passes on the escape sequences in a cell, which may come from a child or a file."""

    def add_row(self, *cells: RenderableType | None, **options: Any) -> None:
        escaped = (escape_controls(cell) if isinstance(cell, str) else cell for cell in cells)
        super().add_row(*escaped, **options)


def new_table(names: Sequence[str], figures: Sequence[str]) -> Table:
    table = _TextTable(*names, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in figures:
        table.add_column(escape_controls(header), justify="right")
    return table


def print_table(table: Table) -> None:
    # Wider than any table, so that no column is cut or wrapped when the output is a file.
    console = Console(width=1000, markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(table)
    click.echo(printable(capture.get()), nl=False, color=console.is_terminal)


def printable(text: str) -> str:
    """A locale without a µ must not cost the results of a finished run."""
    encoding = Console().encoding
    return text.encode(encoding, "replace").decode(encoding)


def case_table(phase: Phase, run: Run, declaration: Declaration) -> Table:
    beside = [f"{declaration.baseline} µs", "speed-up"]
    headers = ["time µs", "± %", "runs"] if any(row.mean_ns for row in phase.rows) else []
    if headers and any(row.baseline_ns for row in phase.rows):
        headers += beside
    mode = declaration.modes.get(phase.name)
    metrics = mode.columns if mode else declaration.columns
    headings = [heading for metric in metrics for heading in _metric_headings(metric, beside)]
    table = new_table(["case", "result"], headers + headings)
    for row in phase.rows:
        cells = _timing_cells(row)[: len(headers)]
        cells += [cell for metric in metrics for cell in _metric_cells(metric, row)]
        table.add_row(declaration.axes.label(row.case), _result(row), *cells)
    if score := phase.score_ns(run.ranking_by):
        total = Row(case={}, mean_ns=score, baseline_ns=phase.baseline_score_ns(run.ranking_by))
        table.add_row(
            run.ranking_by.caption, "", *_timing_cells(total)[: len(headers)], style="bold"
        )
    return table


def _timing_cells(row: Row) -> list[str]:
    if not row.mean_ns:
        return [""] * 5
    return [
        microseconds(row.mean_ns),
        "" if row.err_ns is None else f"{100 * row.err_ns / row.mean_ns:.1f}",
        str(row.runs or ""),
        *_against_baseline(row.mean_ns, row),
    ]


def _metric_headings(metric: Metric, beside: Sequence[str]) -> list[str]:
    return [f"{metric.heading} µs", *beside] if metric.is_time else [metric.heading]


def _metric_cells(metric: Metric, row: Row) -> list[str]:
    value = row.metrics.get(metric.name)
    if metric.is_time:
        return [microseconds(value), *_against_baseline(value, row)] if value else [""] * 3
    return ["" if value is None else format(value, metric.form)]


def _against_baseline(time_ns: float, row: Row) -> list[str]:
    if not row.baseline_ns:
        return ["", ""]
    return [microseconds(row.baseline_ns), f"{row.baseline_ns / time_ns:.2f}x"]


def _result(row: Row) -> Text:
    return Text(row.status, COLOURS.get(row.status, "dim"))


def microseconds(nanoseconds: float) -> str:
    return f"{nanoseconds / 1e3:.1f}"
