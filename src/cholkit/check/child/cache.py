"""Keeps the compilers' results, so that unchanged sources are not compiled again."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from cholkit.errors import CholkitError
from cholkit.files import write_atomically

MAX_ENTRIES = 200


class Compiled(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    log: str
    product: bytes = b""
    inputs: dict[str, int] = {}  # The files that were read, each with the time of its last change.


def change_times(files: Iterable[str]) -> dict[str, int]:
    return {file: os.stat(file).st_mtime_ns for file in files if os.path.exists(file)}


class Cache:
    """A folder that cannot be read or written only costs the time of compiling."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: object) -> Compiled | None:
        with suppress(OSError, ValueError):
            found = Compiled.model_validate_json(self._path(key).read_bytes())
            if change_times(found.inputs) == found.inputs:
                with suppress(OSError):
                    self._path(key).touch()
                return found
        return None

    def put(self, key: object, compiled: Compiled) -> None:
        with suppress(OSError, CholkitError):
            write_atomically(self._path(key), compiled.model_dump_json().encode())
            for old in sorted(self._folder.glob("*.json"), key=os.path.getmtime)[:-MAX_ENTRIES]:
                old.unlink()

    def _path(self, key: object) -> Path:
        return self._folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()}.json"
