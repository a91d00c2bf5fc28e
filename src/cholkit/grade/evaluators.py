"""Which program runs a phase: the problem's own evaluator, or the harness that serves any board."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from cholkit.formats.ranking import Ranking
from cholkit.formats.results import TIMED
from cholkit.grade.declaration import Mode
from cholkit.grade.problem import Problem

HARNESS = "cholkit.harness"
REFERENCE = "reference.py"  # Where the harness finds a board's inputs and checker.
PROFILE = Mode("List the kernels of one call.")
PROFILE_TIMEOUT_S = 900


@dataclass(frozen=True)
class Evaluator:
    command: Sequence[str]  # The phase and the spec file follow.
    timeout_s: float


def uses_harness(problem: Problem, phase: str, quick: bool) -> bool:
    """True for what the problem does not declare that its evaluator does."""
    if phase == "profile":
        return phase not in problem.declaration.modes
    return quick and phase in TIMED and not problem.declaration.quick


def find_evaluator(problem: Problem, phase: str, quick: bool) -> Evaluator:
    if not uses_harness(problem, phase, quick):
        return Evaluator([sys.executable, problem.main], problem.timeouts[phase])
    command = harness_command(problem)
    if phase == "profile":
        return Evaluator(command, PROFILE_TIMEOUT_S)
    # A board that ranks by the last benchmark set its limit for that one alone.
    shares = max(len(problem.benchmarks), 1) if problem.ranking is Ranking.LAST else 1
    return Evaluator(command, shares * problem.timeouts[phase])


def harness_command(problem: Problem) -> list[str]:
    """With the problem's hooks, if it has any. The phase and a file follow."""
    return [sys.executable, *([problem.main] if problem.declaration.hooks else ["-m", HARNESS])]
