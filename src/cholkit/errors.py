"""Errors that are the user's to fix. The command line shows them without a traceback."""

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
