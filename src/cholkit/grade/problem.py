"""A problem folder in the leaderboard's format: its `task.yml`, and staging its files."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cholkit.errors import CholkitError
from cholkit.grade.ranking import Ranking

Case = dict[str, int | str]
Shape = tuple[int, int]

SUBMISSION_MARK = "@SUBMISSION@"
DEFAULT_TIMEOUT_S = 180
TIMEOUT_KEYS = {
    "test": "test_timeout",
    "benchmark": "benchmark_timeout",
    "leaderboard": "ranked_timeout",
    "stress": "stress_timeout",
    "validate": "validate_timeout",
    "profile": "profile_timeout",
}


@dataclass(frozen=True)
class Problem:
    folder: Path
    files: dict[str, str]  # Staged name -> source, relative to the folder.
    main: str
    tests: list[Case]
    benchmarks: list[Case]
    validations: list[Case]
    timeouts: dict[str, float]  # By phase.
    ranking: Ranking

    @classmethod
    def load(cls, folder: Path) -> "Problem":
        path = folder / "task.yml"
        if not path.exists():
            inside = sorted(str(task.parent) for task in folder.glob("*/task.yml"))
            hint = f"; problems inside it: {', '.join(inside)}" if inside else ""
            raise CholkitError(f"{folder} is not a problem folder: it has no task.yml{hint}")
        try:
            task = yaml.safe_load(path.read_bytes())
            _check_runnable(path, task)
            return cls(
                folder,
                files={str(entry["name"]): str(entry["source"]) for entry in task["files"]},
                main=str(task["config"]["main"]),
                tests=_cases(task, "tests"),
                benchmarks=_cases(task, "benchmarks"),
                validations=_cases(task, "validations"),
                timeouts={
                    phase: float(task.get(key, DEFAULT_TIMEOUT_S))
                    for phase, key in TIMEOUT_KEYS.items()
                },
                ranking=_ranking(task),
            )
        except KeyError as error:
            raise CholkitError(f"{path} lacks the key {error}") from None
        except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
            raise CholkitError(f"cannot read {path}: {error}") from None

    def cases(self, phase: str, shapes: Sequence[Shape] = ()) -> list[Case]:
        """The phase's cases, or those of the given shapes.

        A shape that the phase lacks borrows its benchmark, or else resizes the first benchmark.
        """
        own = {"test": self.tests, "validate": self.validations}.get(phase, self.benchmarks)
        if not shapes:
            # A board that ranks by the last benchmark runs no other.
            return own[-1:] if own is self.benchmarks and self.ranking is Ranking.LAST else own
        if not (self.benchmarks and {"batch", "n"} <= self.benchmarks[0].keys()):
            raise CholkitError(f"--shape needs cases with a batch and an n, unlike {self.folder}'s")
        chosen: list[Case] = []
        for batch, n in dict.fromkeys(shapes):
            chosen += (
                _of_shape(own, (batch, n))
                or _of_shape(self.benchmarks, (batch, n))
                or [{**self.benchmarks[0], "batch": batch, "n": n}]
            )
        return chosen

    def stage(self, submission: Path, destination: Path) -> None:
        """Lay the problem's files and the submission flat in one folder."""
        for name, source in self.files.items():
            if Path(name).name != name:
                raise CholkitError(f"{self.folder / 'task.yml'}: {name!r} is not a plain file name")
            origin = submission if source == SUBMISSION_MARK else self.folder / source
            try:
                shutil.copyfile(origin, destination / name)
            except OSError as error:
                raise CholkitError(f"cannot copy {origin}: {error.strerror or error}") from None
        if SUBMISSION_MARK not in self.files.values():
            raise CholkitError(f"{self.folder / 'task.yml'}: no file's source is {SUBMISSION_MARK}")
        if self.main not in self.files:
            raise CholkitError(f"{self.folder / 'task.yml'}: {self.main!r} is not among the files")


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
    return cases


def _ranking(task: dict[str, Any]) -> Ranking:
    rule = task.get("ranking_by", Ranking.LAST)
    if rule not in list(Ranking):
        raise ValueError(f"ranking_by is {rule!r}, and not one of {', '.join(Ranking)}")
    return Ranking(rule)


def _of_shape(cases: Sequence[Case], shape: Shape) -> list[Case]:
    return [case for case in cases if (case.get("batch"), case.get("n")) == shape]
