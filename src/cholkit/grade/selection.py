"""Reads what a command line chooses of a problem: its mode, shapes and cases."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from cholkit.grade.cases import Case, Shape
from cholkit.grade.problem import Problem
from cholkit.grade.run import BOARD_MODES

T = TypeVar("T")


def check_mode(problem: Problem, mode: str, quick: bool) -> None:
    modes = [*BOARD_MODES, *problem.declaration.modes]
    if mode not in modes:
        raise click.UsageError(f"{mode} is not among this problem's modes: {', '.join(modes)}")
    if quick and not problem.declaration.quick:
        raise click.UsageError(f"the evaluator of {problem.name} has no --quick")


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


def read_cases(problem: Problem, mode: str, names: Sequence[str], has_shapes: bool) -> list[Case]:
    if not names:
        return []
    modes = problem.declaration.modes
    parsers = {name: each.case_names.parse for name, each in modes.items() if each.case_names}
    if not parsers:
        raise click.UsageError(f"no mode of {problem.name} takes --case")
    if mode not in parsers or has_shapes:
        takers = " or ".join(parsers)
        raise click.UsageError(f"--case goes with the mode {takers}, and without --shape")
    return _parse_each("--case", parsers[mode], names)


def _parse_each(option: str, parse: Callable[[str], T], texts: Sequence[str]) -> list[T]:
    try:
        return [parse(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=repr(option)) from None
