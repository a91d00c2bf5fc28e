"""Errors that are the user's to fix. The command line shows them without a traceback."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class CholkitError(Exception):
    """A failure whose message is written for the user."""


@dataclass(frozen=True)
class Location:
    """A line of a file, or the whole file when `line` is None."""

    path: str
    line: int | None = None

    def __str__(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


class SourceError(CholkitError):
    """A failure that one place in one file causes."""

    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(f"{location}: {cause}")
        self.location = location
        self.cause = cause


@contextmanager
def explaining_paths() -> Iterator[None]:
    """Any look at a user's path may fail, so what the system refuses is explained here, once."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # Before Python 3.13, `Path.resolve` raises RuntimeError at a loop of links.
        is_loop = getattr(error.__context__, "errno", None) == errno.ELOOP
        cause = error.__context__ if is_loop else error
        if isinstance(cause, OSError) and cause.filename:
            raise CholkitError(f"{cause.filename}: {cause.strerror}") from None
        if isinstance(cause, FileNotFoundError) and not os.stat(os.curdir).st_nlink:
            raise CholkitError("the current directory has been deleted") from None
        raise
