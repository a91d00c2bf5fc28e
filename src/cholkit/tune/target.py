"""The problem that a project is tuned for, seen along the axes of its route tables."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.project import read_settings, remembered_problem
from cholkit.errors import CholkitError
from cholkit.formats.cases import Axes, Case, Shape
from cholkit.formats.results import BUILTIN
from cholkit.grade.problem import Problem
from cholkit.routing import Span


@dataclass(frozen=True)
class Target:
    problem: Problem
    axes: Axes

    @classmethod
    def load(cls, project: Path, folder: Path | None, names: tuple[str, ...]) -> "Target":
        """The problem in `folder`, else the one that the project names, else the built-in one."""
        if folder := folder or remembered_problem(project):
            problem = Problem.load(folder)
        else:
            problem, board = Problem.builtin(), read_settings(project).leaderboard
            if not problem.declaration.covers(board):
                raise CholkitError(
                    f"this project is for the {board} board; "
                    "name that board's folder of gpu-mode/reference-kernels with --problem"
                )
        axes = Axes(names, "x".join(name[0].upper() for name in names))
        if not any(map(axes.shape, problem.benchmarks)):
            raise CholkitError(
                f"the route tables' axes are {list(names)}, but no benchmark of "
                f"{problem.folder / 'task.yml'} gives each of them a whole number from 1"
            )
        return cls(problem, axes)

    @property
    def _benchmarks(self) -> list[Case]:
        """The ranked ones first."""
        return [*self.problem.cases("benchmark"), *self.problem.benchmarks]

    def shapes(self) -> list[Shape]:
        return list(dict.fromkeys(filter(None, map(self.axes.shape, self._benchmarks))))

    def case(self, shape: Shape) -> Case:
        """The benchmark of that shape, by preference a ranked one, or else the first resized."""
        resized = self.axes.resized(self.problem.benchmarks[0], shape)
        return next((case for case in self._benchmarks if self.axes.shape(case) == shape), resized)

    def neighbours(self, shape: Shape, sizes: Span) -> list[tuple[Shape, Case]]:
        """The tests with those sizes on the last axis, and the shape's other benchmarks."""
        shaped = [(self.axes.shape(case), case) for case in self.problem.tests]
        alike = [case for case in self.problem.benchmarks if self.axes.shape(case) == shape]
        others = [(shape, case) for case in alike if case != self.case(shape)]
        return [(at, case) for at, case in shaped if at and at[-1] in sizes] + others

    def fingerprint(self) -> str:
        """What saved trials must agree on, as an addition to their setup. Ours adds nothing."""
        if self.problem.name == BUILTIN:
            return ""
        paths = [self.problem.folder / name for name in ("task.yml", *self.problem.files.values())]
        texts = b"".join(path.read_bytes() for path in paths if path.is_file())
        return f", problem {hashlib.sha256(texts).hexdigest()[:16]} over {list(self.axes.names)}"
