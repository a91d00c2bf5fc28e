"""A problem folder in the leaderboard's format: its `task.yml`, and staging its files."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from cholkit.errors import CholkitError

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

    @classmethod
    def load(cls, folder: Path) -> "Problem":
        path = folder / "task.yml"
        try:
            task = yaml.safe_load(path.read_bytes())
            return cls(
                folder,
                files={entry["name"]: entry["source"] for entry in task["files"]},
                main=task["config"]["main"],
                tests=list(task["tests"]),
                benchmarks=list(task["benchmarks"]),
                validations=list(task.get("validations", [])),
                timeouts={
                    phase: float(task.get(key, DEFAULT_TIMEOUT_S))
                    for phase, key in TIMEOUT_KEYS.items()
                },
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
            return own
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
                raise CholkitError(f"cannot read {origin}: {error.strerror or error}") from None


def _of_shape(cases: Sequence[Case], shape: Shape) -> list[Case]:
    return [case for case in cases if (case.get("batch"), case.get("n")) == shape]
