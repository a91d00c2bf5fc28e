"""Keeps trials from one run to the next, for any number of runs at once.

A trial is appended to a journal beside the results file, which takes constant time and survives
`kill -9`. A run folds the journal into the file as it starts and as it ends.
"""

import itertools
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from cholkit.errors import CholkitError
from cholkit.files import STATE, hide_from_git, write_atomically
from cholkit.formats.reading import from_json, read_text
from cholkit.formats.tuning import SavedTrial, TuningResults
from cholkit.tune import report


def lock_beside(path: Path) -> FileLock:
    """One lock for all that tuning writes in a folder."""
    folder = path.resolve().parent / STATE / "locks"
    hide_from_git(folder)
    return FileLock(folder / "tune.lock")


def load_results(path: Path) -> TuningResults | None:
    if not path.exists():
        return None
    try:
        return from_json(TuningResults, read_text(path), str(path))
    except CholkitError as error:
        remedy = "move it away, or name another file with --results"
        raise CholkitError(f"{error}; it does not hold results of this tuner: {remedy}") from None


class Store:
    def __init__(self, path: Path, setup: str) -> None:
        self._path, self._setup = path, setup
        self._journal = Path(f"{path.resolve()}.journal")
        self._lock = lock_beside(path)
        with self._lock:
            if not path.exists():  # It was deleted in order to measure again.
                self._journal.unlink(missing_ok=True)

    def append(self, trial: SavedTrial) -> None:
        with self._lock, self._journal.open("ab") as journal:
            # The newline comes first, to end a line that a full disk has cut short.
            journal.write(b"\n" + _dump(self._setup, [trial]))

    def fold(self) -> list[SavedTrial]:
        """All runs' trials for this setup. Those for any other move to a file of their own."""
        with self._lock:
            saved, journal = load_results(self._path), self._read_journal()
            if saved and saved.setup == self._setup and not journal:
                return saved.trials
            by_setup: dict[str, list[SavedTrial]] = {}
            for part in filter(None, [saved, *journal]):
                by_setup.setdefault(part.setup, []).extend(part.trials)
            own = by_setup.pop(self._setup, [])
            for setup, trials in by_setup.items():
                if trials:
                    write_atomically(old := self._unused_name(), _dump(setup, trials))
                    report.say(f"trials of another card, torch, build or problem moved to {old}")
            write_atomically(self._path, _dump(self._setup, own))
            self._journal.unlink(missing_ok=True)
            return own

    def _read_journal(self) -> list[TuningResults]:
        parts = []
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
            with suppress(CholkitError):  # It is empty, or was cut short.
                parts.append(from_json(TuningResults, line.decode(errors="replace"), "journal"))
        return parts

    def _unused_name(self) -> Path:
        suffixes = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
        paths = (Path(f"{self._path}.old{suffix}") for suffix in suffixes)
        return next(path for path in paths if not path.exists())


def _dump(setup: str, trials: list[SavedTrial]) -> bytes:
    results = TuningResults(version=TuningResults.VERSION, setup=setup, trials=trials)
    return results.model_dump_json().encode() + b"\n"
