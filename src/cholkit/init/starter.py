"""A new project for a board's problem, from the files of templates/starter."""

import json
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from cholkit.bundle.text import read_bytes
from cholkit.card import capability_of
from cholkit.errors import CholkitError
from cholkit.formats.boards import Board
from cholkit.grade.problem import Problem
from cholkit.paths import builtin_project
from cholkit.routing import is_axis_name

TEMPLATES = "templates/starter"
# These keys of a case decide its values, so an input's shape does not tell them.
_NOT_SIZES = ("seed", "cond", "contention")


@dataclass(frozen=True)
class Starter:
    problem: Problem
    board: Board
    gpu: str
    kernel: str  # A folder of TEMPLATES.

    def files(self, directory: Path) -> dict[Path, bytes]:
        """By their names in `directory`."""
        folder = os.path.relpath(self.problem.folder.resolve(), directory.resolve())
        if not folder.isprintable():
            raise CholkitError(f"the path {folder!r} holds a character that cannot be printed")
        jinja = jinja2.Environment(
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        jinja.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False)
        files = {}
        for part in ("common", self.kernel):
            root = builtin_project() / TEMPLATES / part
            for path in sorted(root.rglob("*.j2")):
                template = jinja.from_string(path.read_text(encoding="utf-8"))
                text = template.render(starter=self, folder=folder)
                files[path.relative_to(root).with_suffix("")] = text.encode()
        return files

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
        if self.kernel == "cuda" and capability_of(self.gpu) is None:
            found.append(f"`cholkit build --compile` runs nvcc, and knows no card {self.gpu}")
        return found


def _is_size(value: object) -> bool:
    return type(value) is int and value >= 1
