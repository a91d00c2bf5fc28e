"""Condenses the many rows of a sweep: a line for each group, and a command for each failure."""

import shlex
from collections import Counter
from collections.abc import Sequence

from rich.table import Table

from cholkit.formats.cases import Case, shape_text
from cholkit.formats.results import FAILURES, Phase, Row, Run, Status
from cholkit.grade.declaration import Declaration, Sweep
from cholkit.grade.tables import new_table

COUNTED = {
    "passed": Status.PASS,
    "by torch": Status.TORCH,
    "failed": Status.FAIL,
    "uncounted": Status.UNCOUNTED,
    "not run": Status.NOT_RUN,
}


def sweep_table(phase: Phase, declaration: Declaration, sweep: Sweep) -> Table:
    groups: dict[str, list[Row]] = {}
    for row in phase.rows:
        groups.setdefault(str(row.case.get(sweep.group_by, "")), []).append(row)
    metric = sweep.metric
    table = new_table([sweep.group_heading], [*COUNTED, f"worst {metric.heading}", "worst case"])
    for name, rows in [*groups.items(), ("all", phase.rows)]:
        counts = Counter(Status.FAIL if row.status in FAILURES else row.status for row in rows)
        cells = [str(counts[status]) for status in COUNTED.values()]
        if measured := _measured(rows, sweep):
            value, case = max(measured, key=lambda pair: pair[0])
            cells += [format(value, metric.form), _name(phase, declaration, case)]
        table.add_row(name, *cells)
    return table


def sweep_notes(
    run: Run, phase: Phase, declaration: Declaration, sweep: Sweep, program: Sequence[str]
) -> list[str]:
    """Each failure and narrow pass with its command, what did not run, and the worst value."""
    seed = [] if run.seed is None else ["--seed", str(run.seed)]
    command = [*program, phase.name, "--submission", run.submission, *seed, "--case"]
    lines = []
    skipped: dict[str, list[str]] = {}
    for row in phase.rows:
        name, value = _name(phase, declaration, row.case), row.metrics.get(sweep.metric.name)
        if row.status in FAILURES:
            lines.append(f"{row.status}: {name}: {row.message or phase.error}")
        elif value is not None and value > sweep.margin:
            lines.append(f"narrow pass: {name}: {sweep.metric.text(value)}")
        else:
            if row.status is Status.NOT_RUN and row.message:
                shape = shape_text(declaration.axes.shape(row.case))
                skipped.setdefault(row.message, []).append(shape or name)
            continue
        if declaration.modes[phase.name].case_names:
            lines.append(f"  {shlex.join([*command, name])}")
    for reason, shapes in skipped.items():
        lines.append(f"not run: {', '.join(dict.fromkeys(shapes))}: {reason}")
    if values := [value for value, _ in _measured(phase.rows, sweep)]:
        worst, over = sweep.metric.text(max(values)), sum(each > sweep.margin for each in values)
        lines.append(f"worst {sweep.quantity}: {worst}; {over} over {sweep.margin:g}")
    return lines


def _name(phase: Phase, declaration: Declaration, case: Case) -> str:
    names = declaration.modes[phase.name].case_names
    return names.name(case) if names else declaration.axes.label(case)


def _measured(rows: Sequence[Row], sweep: Sweep) -> list[tuple[float, Case]]:
    name = sweep.metric.name
    return [(value, row.case) for row in rows if (value := row.metrics.get(name)) is not None]
