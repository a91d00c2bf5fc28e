"""The tables that have a line for each case."""

from collections.abc import Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cholkit.grade.problem import Case
from cholkit.grade.results import FAILURES, Phase, Row, Run, Status

COLOURS = {Status.PASS: "green", Status.TORCH: "yellow", **dict.fromkeys(FAILURES, "red")}
MATRIX_KEYS = {"batch", "n", "cond", "seed", "case"}


def new_table(names: Sequence[str], figures: Sequence[str]) -> Table:
    table = Table(*names, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in figures:
        table.add_column(header, justify="right")
    return table


def print_table(table: Table) -> None:
    # Wider than any table, so that no column is cut or wrapped when the output is a file.
    console = Console(width=1000, markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(table)
    # A locale without a µ must not cost the results of a finished run.
    text = capture.get().encode(console.encoding, "replace").decode(console.encoding)
    click.echo(text, nl=False, color=console.is_terminal)


def case_table(phase: Phase, run: Run) -> Table:
    headers = ["time µs", "± %", "runs"] if any(row.mean_ns for row in phase.rows) else []
    if headers and any(row.baseline_ns for row in phase.rows):
        headers += ["torch µs", "speed-up"]
    with_units = run.problem is None  # Other evaluators measure no residual.
    table = new_table(["case", "result"], headers + ["units"] * with_units)
    for row in phase.rows:
        cells = _timing_cells(row)[: len(headers)] + [_figure(row.units, ".3g")] * with_units
        table.add_row(label(row.case), _result(row), *cells)
    if score := phase.score_ns(run.ranking):
        total = Row({}, mean_ns=score, baseline_ns=phase.baseline_score_ns(run.ranking))
        table.add_row(run.ranking.caption, "", *_timing_cells(total)[: len(headers)], style="bold")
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
    if _is_matrix(case):
        return f"{case['batch']}x{case['n']} {case.get('case', '')}".rstrip()
    return _pairs(case)


def distinct_labels(cases: Sequence[Case]) -> list[str]:
    """Labels without the seed and the keys that never vary, where that tells the cases apart."""
    varying = {key for case in cases for key in case if case[key] != cases[0].get(key)}
    shown = (varying - {"seed"}) or {key for case in cases for key in case} - {"seed"}
    short = [
        label(case) if _is_matrix(case) else _pairs({k: v for k, v in case.items() if k in shown})
        for case in cases
    ]
    return [
        text if text and short.count(text) == 1 else _pairs(case)
        for text, case in zip(short, cases, strict=True)
    ]


def _is_matrix(case: Case) -> bool:
    return {"batch", "n"} <= case.keys() <= MATRIX_KEYS


def _pairs(case: Case) -> str:
    return " ".join(f"{key}={value}" for key, value in case.items())


def microseconds(nanoseconds: float) -> str:
    return f"{nanoseconds / 1e3:.1f}"
