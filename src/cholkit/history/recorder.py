"""Writes the record of a run."""

import hashlib
import os
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from cholkit.bundle.directives import directives
from cholkit.children.start import supervised
from cholkit.errors import CholkitError
from cholkit.files import write_atomically
from cholkit.formats.history import Record, Runner
from cholkit.formats.results import Run
from cholkit.history.store import RECORD, add_entry, find_home
from cholkit.terminal import warn

OFF_SWITCH = "CHOLKIT_NO_HISTORY"
GIT_STATUS = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
GIT_TIMEOUT_S = 10


class Recorder:
    """Made before a run, since its user may commit or edit while it lasts."""

    def __init__(self, file: Path, runner: Runner, board: str) -> None:
        self._runner, self._board = runner, board
        self._time = datetime.now(UTC)
        self._home = None if os.environ.get(OFF_SWITCH) else find_home(file)
        self._commit, self._is_modified = _git_state(self._home) if self._home else (None, False)
        self._entry: Path | None = None

    @property
    def number(self) -> int | None:
        return int(self._entry.name) if self._entry else None

    def save(self, run: Run, submission_id: str | None = None) -> None:
        """A second call updates the record of the first.

        A failure is only a warning: the run's own verdict matters more than its record.
        """
        if self._home is None:
            return
        record = Record(
            time=self._time,
            commit=self._commit,
            modified=self._is_modified,
            sha256=hashlib.sha256(run.source).hexdigest(),
            runner=self._runner,
            board=directives(run.source).get("leaderboard", self._board),
            submission_id=submission_id,
            run=run,
        ).to_bytes()
        try:
            if self._entry:
                write_atomically(self._entry / RECORD, record)
            else:
                self._entry = add_entry(self._home, record, run.source)
        except (CholkitError, OSError) as error:
            warn(f"this run is not in the history: {error}")


def _git_state(folder: Path) -> tuple[str | None, bool]:
    """The commit, where git knows one, and whether a tracked file differs from it."""
    try:
        with supervised(
            GIT_STATUS, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as git:
            status, _ = git.communicate(timeout=GIT_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired):
        return None, False
    if commit := re.search(rb"(?m)^# branch\.oid ([0-9a-f]+)$", status):
        return commit[1].decode(), any(not line.startswith(b"#") for line in status.splitlines())
    return None, False
