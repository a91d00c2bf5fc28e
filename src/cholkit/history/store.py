"""Where the records lie: a numbered folder for each, with record.json and a copy of the file."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.files import STATE, hide_from_git, write_atomically
from cholkit.paths import MANIFEST, SUBMISSION, is_packaged

FOLDER = STATE / "history"
RECORD = "record.json"
NUMBER = re.compile(r"[1-9][0-9]*")


def find_home(file: Path | None = None) -> Path:
    """The project that we stand in, or else the file's, or else the current directory."""
    here = Path.cwd()
    folders = [here, *here.parents]
    if file and not any(map(is_packaged, file.resolve().parents)):
        folders += file.resolve().parents
    return next((folder for folder in folders if os.path.isfile(folder / MANIFEST)), here)


def entries(home: Path) -> list[Path]:
    """Oldest first. One without its record.json is being written, or never was."""
    found = [path for path in (home / FOLDER).glob("*") if NUMBER.fullmatch(path.name)]
    return sorted(found, key=lambda path: int(path.name))


def add_entry(home: Path, record: bytes, source: bytes) -> Path:
    if is_packaged(home):
        raise CholkitError(f"{home} belongs to the installed package")
    hide_from_git(home / FOLDER)
    entry = _claim(home)
    write_atomically(entry / SUBMISSION, source)
    write_atomically(entry / RECORD, record)  # Last, so that a record always has its copy.
    return entry


def _claim(home: Path) -> Path:
    """Of two runs that want the same number, mkdir lets only one have it."""
    numbers = itertools.count(max((int(path.name) for path in entries(home)), default=0) + 1)
    while True:
        entry = home / FOLDER / str(next(numbers))
        with suppress(FileExistsError):
            entry.mkdir()
            return entry
