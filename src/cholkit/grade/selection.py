"""Reads what a command line chooses of a problem: its mode, and the cases of each phase."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import click

from cholkit.errors import CholkitError
from cholkit.formats.cases import Case, Shape
from cholkit.grade.evaluators import REFERENCE, uses_harness
from cholkit.grade.problem import Problem
from cholkit.grade.where import Where
from cholkit.terminal import escape_controls

T = TypeVar("T")

# The phases of the board's own modes. Any other mode has one phase, of its own name.
BOARD_MODES = {
    "test": ("test",),
    "benchmark": ("benchmark",),
    "leaderboard": ("test", "benchmark", "leaderboard"),
}
MOST_LISTED = 30  # The cases that an error spells out.


def check_mode(problem: Problem, mode: str, quick: bool) -> None:
    modes = dict.fromkeys([*BOARD_MODES, *problem.declaration.modes, "profile"])
    if mode not in modes:
        raise click.UsageError(f"{mode} is not among this problem's modes: {', '.join(modes)}")
    if uses_harness(problem, mode, quick) and REFERENCE not in problem.files:
        asked = mode if mode == "profile" else "--quick"
        raise click.UsageError(f"{asked} needs a {REFERENCE} among the files of {problem.name}")


def plan_phases(
    problem: Problem,
    mode: str,
    quick: bool,
    shape_texts: Sequence[str],
    case_texts: Sequence[str],
    where_texts: Sequence[str],
) -> Mapping[str, Sequence[Case]]:
    """The cases of each phase. `--where` narrows what `--shape` or `--case` chose."""
    shapes = read_shapes(problem, mode, shape_texts)
    if shapes and case_texts:
        raise click.UsageError("give --case or --shape, not both")
    named = _parse_each("--case", partial(_find_case, problem, mode), case_texts)
    where = Where(_parse_each("--where", Where.parse, where_texts))

    def choose(phase: str) -> Sequence[Case]:
        if named or shapes:
            cases = named or problem.cases(phase, shapes)
        elif where_texts or uses_harness(problem, phase, quick):
            cases = problem.listed(phase)
            if phase == "test" and not where.select(cases):  # It borrows, as for `--shape`.
                cases = [*cases, *problem.benchmarks]
        else:
            cases = problem.cases(phase)
        if not cases:
            raise CholkitError(f"{problem.folder / 'task.yml'} has no cases for {phase}")
        if chosen := where.select(cases):
            return chosen
        reason = f"no case of {phase} has {where.explain_miss(cases)}"
        raise click.BadParameter(escape_controls(reason), param_hint="'--where'")

    return {phase: choose(phase) for phase in BOARD_MODES.get(mode, [mode])}


def read_shapes(problem: Problem, mode: str, texts: Sequence[str]) -> list[Shape]:
    axes, declared = problem.declaration.axes, problem.declaration.modes.get(mode)
    if texts and not axes.names:
        raise click.UsageError(f"--shape needs axes, and {problem.name} declares none")

    def parse(text: str) -> Shape:
        shape = axes.parse(text)
        if declared:
            declared.check_shape(shape)
        return shape

    return _parse_each("--shape", parse, texts)


def _find_case(problem: Problem, mode: str, text: str) -> Case:
    """By its place in the mode's list, counted from 1, or by a name that the mode declares."""
    if re.fullmatch("-?[0-9]{1,9}", text):
        cases = problem.listed(mode)
        if 1 <= int(text) <= len(cases):
            return cases[int(text) - 1]
        label = problem.declaration.axes.label
        lines = [f"{number:4}  {label(case)}" for number, case in enumerate(cases, 1)]
        heading = f"{mode} has no case {text}: it has {len(cases)}, counted from 1"
        raise ValueError("\n".join([heading, *lines]) if len(lines) <= MOST_LISTED else heading)
    modes = problem.declaration.modes
    parsers = {name: each.case_names.parse for name, each in modes.items() if each.case_names}
    if mode in parsers:
        return parsers[mode](text)
    hint = f"; a case's name goes with the mode {' or '.join(parsers)}" if parsers else ""
    raise ValueError(f"{text!r} is not the number of a case{hint}")


def _parse_each(option: str, parse: Callable[[str], T], texts: Sequence[str]) -> list[T]:
    try:
        return [parse(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(escape_controls(str(error)), param_hint=repr(option)) from None
