"""Prints the list of records, or all of one."""

from collections.abc import Sequence

import click

from cholkit.grade.cases import ALL_CASES
from cholkit.grade.report import row_notes
from cholkit.grade.tables import case_table, microseconds, new_table, print_table
from cholkit.history.records import Record, best_numbers
from cholkit.paths import SUBMISSION

SHORT_HASH = 7
HEADINGS = ["#", "time", "commit", "file", "board", "card", "runner", "mode", "id", "result"]


def print_list(records: Sequence[Record]) -> None:
    best = best_numbers(records)
    table = new_table(HEADINGS, ["cases", "score µs", ""])
    for record in records:
        run, is_best = record.run, record.number in best
        table.add_row(
            str(record.number),
            f"{record.time.astimezone():%Y-%m-%d %H:%M}",
            (record.commit or "")[:SHORT_HASH] + "+" * record.modified,
            record.sha256[:SHORT_HASH],
            record.board,
            run.device,
            record.runner,
            _mode(record),
            record.submission_id,
            _verdict(record),
            _case_count(record),
            microseconds(record.score_ns) if record.score_ns else "",
            "best" if is_best else "",
            style="bold" if is_best else None,
        )
    print_table(table)


def print_record(record: Record) -> None:
    run = record.run
    facts = {
        "time": f"{record.time.astimezone():%Y-%m-%d %H:%M:%S %z}",
        "commit": record.commit and record.commit + ", modified" * record.modified,
        "file": run.submission,
        "sha256": record.sha256,
        "copy": record.folder / SUBMISSION,
        "board": record.board,
        "card": run.device,
        "runner": record.runner,
        "mode": _mode(record),
        "id": record.submission_id,
        "result": _verdict(record),
    }
    for name, value in facts.items():
        if value:
            click.echo(f"{name:8}{value}")
    for phase in run.phases:
        verdict = "passed" if phase.passed else phase.error or "failed"
        click.echo(f"\n{phase.name}: {verdict}")
        if phase.rows:
            print_table(case_table(phase, run))
        for note in row_notes(phase, run.declaration.axes):
            click.echo(note)


def _mode(record: Record) -> str:
    run = record.run
    seed = "" if run.seed is None else f", seed {run.seed}"
    return f"{'quick ' * run.quick}{run.mode}{seed}"


def _case_count(record: Record) -> str:
    """Of the last phase that has cases."""
    for phase in reversed(record.run.phases):
        if phase.rows:
            return "all" if phase.rows[0].case == ALL_CASES else str(len(phase.rows))
    return ""


def _verdict(record: Record) -> str:
    if record.run.interrupted:
        return "unfinished"
    return "passed" if record.run.passed else "failed"
