"""Shows the list of records, or all of one, to a person or to a script."""

from collections.abc import Collection, Sequence
from typing import Any

from cholkit.formats.cases import ALL_CASES
from cholkit.grade.problem import declaration_by_name
from cholkit.grade.report import row_notes
from cholkit.grade.tables import case_table, microseconds, new_table, print_table
from cholkit.history.records import Entry
from cholkit.paths import SUBMISSION
from cholkit.terminal import say

SHORT_HASH = 7
HEADINGS = ["#", "time", "commit", "file", "board", "card", "runner", "mode", "id", "result"]


def print_list(records: Sequence[Entry], best: Collection[int]) -> None:
    table = new_table(HEADINGS, ["cases", "score µs", ""])
    for record in records:
        is_best = record.number in best
        cells = [
            str(record.number),
            f"{record.time.astimezone():%Y-%m-%d %H:%M}",
            (record.commit or "")[:SHORT_HASH] + "+" * record.modified,
            record.sha256[:SHORT_HASH],
            record.board,
            record.run.device,
            record.runner,
            _mode(record),
            record.submission_id,
            _verdict(record),
            _case_count(record),
            microseconds(record.score_ns) if record.score_ns else "",
            "best" if is_best else "",
        ]
        if record.copy_state != "intact":
            cells[-1] = f"copy {record.copy_state}"
        table.add_row(*cells, style="bold" if is_best else None)
    print_table(table)


def to_document(record: Entry, best: Collection[int]) -> dict[str, Any]:
    run = record.run
    return {
        "number": record.number,
        "time": record.time.isoformat(),
        "commit": record.commit,
        "modified": record.modified,
        "sha256": record.sha256,
        "copy": record.folder / SUBMISSION,
        "copy_state": record.copy_state,
        "board": record.board,
        "card": run.device,
        "runner": record.runner,
        "mode": run.mode,
        "quick": run.quick,
        "seed": run.seed,
        "submission_id": record.submission_id,
        "outcome": _verdict(record),
        "score_ns": record.score_ns,
        "best": record.number in best,
    }


def print_record(record: Entry) -> None:
    run = record.run
    state = "" if record.copy_state == "intact" else f" ({record.copy_state})"
    facts = {
        "time": f"{record.time.astimezone():%Y-%m-%d %H:%M:%S %z}",
        "commit": record.commit and record.commit + ", modified" * record.modified,
        "file": run.submission,
        "sha256": record.sha256,
        "copy": f"{record.folder / SUBMISSION}{state}",
        "board": record.board,
        "card": run.device,
        "runner": record.runner,
        "mode": _mode(record),
        "id": record.submission_id,
        "result": _verdict(record),
    }
    for name, value in facts.items():
        if value:
            say(f"{name:8}{value}")
    declaration = declaration_by_name(run.problem)
    for phase in run.phases:
        verdict = "passed" if phase.passed else phase.error or "failed"
        say(f"\n{phase.name}: {verdict}")
        if phase.rows:
            print_table(case_table(phase, run, declaration))
        for note in row_notes(phase, declaration.axes):
            say(note)


def _mode(record: Entry) -> str:
    run = record.run
    seed = "" if run.seed is None else f", seed {run.seed}"
    return f"{'quick ' * run.quick}{run.mode}{seed}"


def _case_count(record: Entry) -> str:
    """Of the last phase that has cases."""
    for phase in reversed(record.run.phases):
        if phase.rows:
            return "all" if phase.rows[0].case == ALL_CASES else str(len(phase.rows))
    return ""


def _verdict(record: Entry) -> str:
    if record.run.interrupted:
        return "unfinished"
    return "passed" if record.run.passed else "failed"
