"""A new project for a board's problem, from the files of templates/starter."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cholkit.bundle.text import read_bytes
from cholkit.card import capability_of
from cholkit.formats.boards import Board
from cholkit.grade.problem import Problem
from cholkit.init.templates import path_from, render
from cholkit.routing import is_axis_name

# These keys of a case decide its values, so an input's shape does not tell them.
_NOT_SIZES = ("seed", "cond", "contention")


@dataclass(frozen=True)
class Starter:
    problem: Problem
    board: Board
    gpu: str
    kernel: str  # A folder of templates/starter.

    def files(self, directory: Path) -> dict[Path, bytes]:
        """By their names in `directory`."""
        folder = path_from(directory, self.problem.folder)
        return render(["common", self.kernel], starter=self, folder=folder)

    @property
    def axes(self) -> list[str]:
        """The keys to which every benchmark gives a size, or `size` if there are none."""
        cases = self.problem.benchmarks
        keys = [key for key in (cases[0] if cases else ()) if key not in _NOT_SIZES]
        sizes = [str(key) for key in keys if all(_is_size(case.get(key)) for case in cases)]
        return list(filter(is_axis_name, sizes)) or ["size"]

    @property
    def has_reference(self) -> bool:
        """Whether the server puts a `reference.ref_kernel` beside the submission."""
        if (source := self.problem.files.get("reference.py")) is None:
            return False
        path = self.problem.folder / source
        return re.search(rb"(?m)^def ref_kernel\(", read_bytes(path, str(path))) is not None

    def warnings(self) -> list[str]:
        found = []
        if (deadline := self.board.deadline) and deadline < datetime.now(UTC):
            day = deadline.date()
            found.append(f"{self.board.name} closed on {day}, and a closed board refuses uploads")
        if not self.has_reference:
            found.append("the problem has no `ref_kernel`, so the starter fails its tests")
        if self.kernel != "triton" and capability_of(self.gpu) is None:
            found.append(f"`cholkit build --compile` is for NVIDIA, and knows no card {self.gpu}")
        return found


def _is_size(value: object) -> bool:
    return type(value) is int and value >= 1
