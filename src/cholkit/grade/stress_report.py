"""Condenses the many rows of `stress`: a line for each family, and a command for each failure."""

import shlex
from collections import Counter
from collections.abc import Sequence

from rich.table import Table

from cholkit.grade.results import FAILURES, Phase, Row, Run, Status
from cholkit.grade.stress_plan import case_name
from cholkit.grade.tables import new_table

# A pass above this is close enough to the limit of 20 that another draw could fail.
MARGIN_UNITS = 15


def family_table(phase: Phase) -> Table:
    families: dict[str, list[Row]] = {}
    for row in phase.rows:
        families.setdefault(str(row.case["case"]), []).append(row)
    figures = ["passed", "by torch", "failed", "uncounted", "not run", "worst units", "worst case"]
    table = new_table(["family"], figures)
    for name, rows in [*families.items(), ("all", phase.rows)]:
        counts = Counter(Status.FAIL if row.status in FAILURES else row.status for row in rows)
        columns = (Status.PASS, Status.TORCH, Status.FAIL, Status.UNCOUNTED, Status.NOT_RUN)
        worst = _worst(rows)
        cells = [f"{worst.units:.3g}", case_name(worst.case)] if worst else []
        table.add_row(name, *(str(counts[status]) for status in columns), *cells)
    return table


def stress_notes(run: Run, phase: Phase, program: Sequence[str]) -> list[str]:
    """Each failure and narrow pass with its command, what did not run, and the worst residual."""
    seed = [] if run.seed is None else ["--seed", str(run.seed)]
    command = [*program, "stress", "--submission", run.submission, *seed, "--case"]
    lines = []
    skipped: dict[str, list[str]] = {}
    for row in phase.rows:
        name = case_name(row.case)
        if row.status in FAILURES:
            lines.append(f"{row.status}: {name}: {row.message or phase.error}")
        elif _is_over_margin(row):
            lines.append(f"narrow pass: {name}: {row.units:.3g} units")
        else:
            if row.status is Status.NOT_RUN and row.message:
                skipped.setdefault(row.message, []).append(name.partition(":")[0])
            continue
        lines.append(f"  {shlex.join([*command, name])}")
    for reason, shapes in skipped.items():
        lines.append(f"not run: {', '.join(dict.fromkeys(shapes))}: {reason}")
    if worst := _worst(phase.rows):
        over = sum(map(_is_over_margin, phase.rows))
        lines.append(f"worst residual: {worst.units:.3g} units; {over} over {MARGIN_UNITS}")
    return lines


def _is_over_margin(row: Row) -> bool:
    return (row.units or 0) > MARGIN_UNITS


def _worst(rows: Sequence[Row]) -> Row | None:
    measured = [row for row in rows if row.units is not None]
    return max(measured, key=lambda row: row.units or 0, default=None)
