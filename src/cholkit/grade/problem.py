"""A problem folder in the leaderboard's format: its `task.yml`, and staging its files."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cholkit.errors import CholkitError
from cholkit.formats.cases import Axes, Case, Shape, plain_value
from cholkit.formats.ranking import Ranking
from cholkit.formats.results import BUILTIN
from cholkit.grade.declaration import Declaration
from cholkit.grade.declared import load_declaration
from cholkit.paths import builtin_project

BUILTIN_BOARD = "cholesky"  # In a folder's name, it asks for the built-in problem's floor.
# The keys of the linear algebra boards. They apply to a case only if it has them.
BATCHED = Axes(("batch", "n"), "BxN", shown=["case"], hidden=["cond", "seed"])
SUBMISSION_MARK = "@SUBMISSION@"
WORKBENCH_MARK = "@CHOLKIT@"  # Stands for the package, so that the staged files can import it.
DEFAULT_TIMEOUT_S = 180
TIMEOUT_KEYS = {
    "test": "test_timeout",
    "benchmark": "benchmark_timeout",
    "leaderboard": "ranked_timeout",
}


@dataclass(frozen=True)
class Problem:
    folder: Path
    name: str
    declaration: Declaration
    files: dict[str, str]  # Staged name -> source, relative to the folder.
    main: str
    lists: dict[str, list[Case]]  # By their keys in task.yml.
    timeouts: dict[str, float]  # By phase.
    ranking: Ranking

    @classmethod
    def builtin(cls) -> "Problem":
        return cls.load(_builtin_folder())

    @classmethod
    def load(cls, folder: Path) -> "Problem":
        path = folder / "task.yml"
        if not path.exists():
            inside = sorted(str(task.parent) for task in folder.glob("*/task.yml"))
            hint = f"; problems inside it: {', '.join(inside)}" if inside else ""
            raise CholkitError(f"{folder} is not a problem folder: it has no task.yml{hint}")
        is_builtin = folder.resolve() == _builtin_folder().resolve()
        name = BUILTIN if is_builtin else folder.resolve().name
        try:
            task = yaml.safe_load(path.read_bytes())
            _check_runnable(path, task)
            if is_builtin or "declaration" in task:
                declaration = load_declaration(folder / task["declaration"])
            else:
                declaration = declaration_by_name(name)
            modes = declaration.modes
            list_keys = [mode.cases for mode in modes.values() if isinstance(mode.cases, str)]
            timeout_keys = TIMEOUT_KEYS | {mode: f"{mode}_timeout" for mode in modes}
            return cls(
                folder,
                name,
                declaration,
                files={str(entry["name"]): str(entry["source"]) for entry in task["files"]},
                main=str(task["config"]["main"]),
                lists={key: _cases(task, key) for key in ("tests", "benchmarks", *list_keys)},
                timeouts={
                    phase: float(task.get(key, DEFAULT_TIMEOUT_S))
                    for phase, key in timeout_keys.items()
                },
                ranking=_ranking(task),
            )
        except KeyError as error:
            raise CholkitError(f"{path} lacks the key {error}") from None
        except RecursionError:
            raise CholkitError(f"cannot read {path}: its values are nested too deeply") from None
        except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
            raise CholkitError(f"cannot read {path}: {error}") from None

    @property
    def tests(self) -> list[Case]:
        return self.lists["tests"]

    @property
    def benchmarks(self) -> list[Case]:
        return self.lists["benchmarks"]

    @property
    def submission_name(self) -> str:
        """What `stage` calls the submission."""
        return next(name for name, source in self.files.items() if source == SUBMISSION_MARK)

    def listed(self, phase: str) -> list[Case]:
        """Every case that the problem has for the phase."""
        if mode := self.declaration.modes.get(phase):
            return mode.cases(()) if callable(mode.cases) else self.lists[mode.cases]
        return self.tests if phase == "test" else self.benchmarks

    def cases(self, phase: str, shapes: Sequence[Shape] = ()) -> list[Case]:
        """The cases that the board runs in the phase, or those of the given shapes.

        A shape that the phase lacks borrows its benchmark, or else resizes the first benchmark.
        """
        mode = self.declaration.modes.get(phase)
        if mode and callable(mode.cases):
            return mode.cases(shapes)
        own = self.listed(phase)
        if not shapes:
            # A board that ranks by the last benchmark runs no other.
            return own[-1:] if own is self.benchmarks and self.ranking is Ranking.LAST else own
        axes = self.declaration.axes
        if not (self.benchmarks and axes.shape(self.benchmarks[0])):
            names = " and ".join(axes.names)
            raise CholkitError(f"--shape needs cases with {names}, unlike {self.folder}'s")
        chosen: list[Case] = []
        for shape in dict.fromkeys(shapes):
            chosen += (
                [case for case in own if axes.shape(case) == shape]
                or [case for case in self.benchmarks if axes.shape(case) == shape]
                or [axes.resized(self.benchmarks[0], shape)]
            )
        return chosen

    def stage(self, submission: Path, destination: Path) -> None:
        """Lay the problem's files and the submission flat in one folder."""
        for name, source in self.files.items():
            if Path(name).name != name:
                raise CholkitError(f"{self.folder / 'task.yml'}: {name!r} is not a plain file name")
            if source == WORKBENCH_MARK:
                link_workbench(destination)
                continue
            origin = submission if source == SUBMISSION_MARK else self.folder / source
            try:
                shutil.copyfile(origin, destination / name)
            except OSError as error:
                raise CholkitError(f"cannot copy {origin}: {error.strerror or error}") from None
        if SUBMISSION_MARK not in self.files.values():
            raise CholkitError(f"{self.folder / 'task.yml'}: no file's source is {SUBMISSION_MARK}")
        if self.main not in self.files:
            raise CholkitError(f"{self.folder / 'task.yml'}: {self.main!r} is not among the files")


def link_workbench(folder: Path) -> None:
    """Let a child in a staged folder import this very cholkit, even if it is not installed."""
    if not (link := folder / "cholkit").exists():
        link.symlink_to(Path(__file__).resolve().parents[1])


@cache
def declaration_by_name(name: str) -> Declaration:
    """For a problem whose folder declares nothing, or is not at hand."""
    if name == BUILTIN:
        return Problem.builtin().declaration
    floor = declaration_by_name(BUILTIN).floor if BUILTIN_BOARD in name.lower() else None
    return Declaration(name, name, BATCHED, floor=floor)


def _builtin_folder() -> Path:
    return builtin_project() / "eval"


def _check_runnable(path: Path, task: object) -> None:
    if not isinstance(task, dict):
        raise ValueError("it is not a mapping of keys to values")
    if (language := task.get("lang", "py")) != "py":
        kind = "a CUDA-language problem" if language == "cu" else "in an unknown language"
        raise CholkitError(f"{path} is {kind} (lang: {language}); cholkit runs only lang: py")
    if task.get("multi_gpu"):
        raise CholkitError(f"{path} is a multi-GPU problem; cholkit runs problems on one GPU")


def _cases(task: dict[str, Any], key: str) -> list[Case]:
    cases = task.get(key) or []
    if not (isinstance(cases, list) and all(isinstance(case, dict) for case in cases)):
        raise ValueError(f"{key} is not a list of mappings")
    return list(map(plain_value, cases))


def _ranking(task: dict[str, Any]) -> Ranking:
    rule = task.get("ranking_by", Ranking.LAST)
    if rule not in list(Ranking):
        raise ValueError(f"ranking_by is {rule!r}, and not one of {', '.join(Ranking)}")
    return Ranking(rule)
