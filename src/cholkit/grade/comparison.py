"""Lines up the timings of several runs, case by case, for the table and the plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from cholkit.errors import CholkitError
from cholkit.formats.cases import Case
from cholkit.formats.ranking import Time
from cholkit.formats.results import Run, Status
from cholkit.grade.declaration import Declaration
from cholkit.grade.problem import declaration_by_name

NOISE_ERRORS = 2
# A standard error describes one process, and cannot see the drift from one process to the next.
NOISE_FRACTION = 0.01


@dataclass(frozen=True)
class Entry:
    name: str
    run: Run
    declaration: Declaration

    @property
    def timing(self) -> str:
        name = self.run.timed_phase.name if self.run.timed_phase else self.run.mode
        return f"quick {name}" if self.run.quick else name


@dataclass(frozen=True)
class Line:
    """A case, or the score."""

    label: str
    times: list[Time | None]  # By entry.
    gaps: list[str]  # By entry: what to say where there is no time.
    baseline: Time | None
    floor: Time | None
    case: Case | None = None


@dataclass(frozen=True)
class Comparison:
    entries: Sequence[Entry]  # Ratios are to the first.
    lines: list[Line]
    score: Line
    cautions: list[str]

    @property
    def declaration(self) -> Declaration:
        return self.entries[0].declaration


def within_noise(one: Time, other: Time) -> bool:
    errors = NOISE_ERRORS * math.hypot(one.err_ns, other.err_ns)
    drift = NOISE_FRACTION * min(one.mean_ns, other.mean_ns)
    return abs(one.mean_ns - other.mean_ns) <= max(errors, drift)


def name_runs(
    runs: Sequence[Run], sources: Sequence[str] = (), declaration: Declaration | None = None
) -> list[Entry]:
    """Name runs by the first of file name, source, path and position that tells them apart."""
    paths = [run.submission for run in runs]
    files = [PurePath(path).name for path in paths]
    numbered = [f"{file} ({index})" for index, file in enumerate(files, 1)]
    names = next(each for each in (files, sources, paths, numbered) if len(set(each)) == len(runs))
    return [
        Entry(name, run, declaration or declaration_by_name(run.problem))
        for name, run in zip(names, runs, strict=True)
    ]


def has_times(run: Run) -> bool:
    return any(row.time for row in run.timed_rows.values())


def line_up(entries: Sequence[Entry]) -> Comparison:
    if not any(has_times(entry.run) for entry in entries):
        raise CholkitError("no case was timed, so there is nothing to compare")
    tables = [entry.run.timed_rows for entry in entries]
    cases = {key: row.case for table in tables for key, row in table.items()}
    shared = [key for key in cases if all(key in table for table in tables if table)]
    if not shared:
        raise CholkitError("the runs have no case in common")
    # From one run alone, so that the column never mixes cards.
    baseline_from = next(
        (e for e in entries if any(r.baseline for r in e.run.timed_rows.values())), None
    )
    baselines = (
        {key: row.baseline for key, row in baseline_from.run.timed_rows.items()}
        if baseline_from
        else {}
    )
    declaration = entries[0].declaration
    is_one_floor = all(entry.declaration.floor == declaration.floor for entry in entries)
    labels = declaration.axes.distinct_labels(list(cases.values()))
    lines = {
        key: Line(
            label,
            [table[key].time if key in table else None for table in tables],
            [table[key].status if key in table else Status.NOT_RUN for table in tables],
            baselines.get(key),
            _floor(declaration, cases[key]) if is_one_floor else None,
            cases[key],
        )
        for key, label in zip(cases, labels, strict=True)
    }
    score = _score(entries, [lines[key] for key in shared], len(lines))
    return Comparison(entries, list(lines.values()), score, _cautions(entries, baseline_from))


def _score(entries: Sequence[Entry], lines: Sequence[Line], total: int) -> Line:
    rule = entries[0].run.ranking_by
    return Line(
        rule.caption + ("" if len(lines) == total else f" of {len(lines)} shared"),
        [
            rule.score([line.times[index] for line in lines]) if entry.run.passed else None
            for index, entry in enumerate(entries)
        ],
        ["no score"] * len(entries),
        rule.score([line.baseline for line in lines]),
        rule.score([line.floor for line in lines]),
    )


def _cautions(entries: Sequence[Entry], baseline_from: Entry | None) -> list[str]:
    """What differs besides the submissions."""
    runs = [entry.run for entry in entries]
    cards = [run.device or "an unknown card" for run in runs if has_times(run)]
    differences = {
        "are from different cards": cards,
        "used different versions of torch": [run.torch for run in runs if run.torch],
        "were timed differently": [entry.timing for entry in entries if entry.run.timed_rows],
        "are of different problems": [run.problem for run in runs],
    }
    cautions = [
        f"The runs {difference}: {', '.join(dict.fromkeys(values))}."
        for difference, values in differences.items()
        if len(set(values)) > 1
    ]
    if baseline_from and len(set(cards)) > 1:
        name = baseline_from.declaration.baseline.capitalize()
        cautions.append(f"{name}'s times are from the run of {baseline_from.name}.")
    return cautions + [
        f"{e.name} did not pass, and has no score." for e in entries if not e.run.passed
    ]


def _floor(declaration: Declaration, case: Case) -> Time | None:
    floor, shape = declaration.floor, declaration.axes.shape(case)
    return Time(floor.time_ns(*shape)) if floor and shape else None
