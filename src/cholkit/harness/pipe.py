"""The child's end of the leaderboard's protocol: `key: value` lines, and an exit code."""

import os
import sys
from collections.abc import Callable
from enum import IntEnum
from typing import TextIO

AUDITED = ("test", "benchmark")  # The phase `leaderboard` only repeats the cases of `benchmark`.


class Exit(IntEnum):
    OK = 0
    USAGE = 2
    CUDA_FAILURE = 110
    NO_PIPE = 111
    WRONG_RESULT = 112
    BAD_SPEC = 113


class Pipe:
    """Sends each fact at once, so that it survives a crash."""

    def __init__(self, file: TextIO) -> None:
        self.file = file

    def send(self, key: str, value: object) -> None:
        one_line = " ".join(str(value).split())
        self.file.write(f"{key}: {one_line}\n")
        self.file.flush()


def with_pipe(serve: Callable[[Pipe], Exit]) -> Exit:
    descriptor = os.environ.get("POPCORN_FD", "")
    if not descriptor.isdigit():
        print("POPCORN_FD is not set. To grade a file, use `cholkit eval`.", file=sys.stderr)
        return Exit.NO_PIPE
    os.set_inheritable(int(descriptor), False)
    with open(int(descriptor), "w", encoding="utf-8", errors="replace") as file:
        return serve(Pipe(file))


def take_secret() -> int | None:
    """The secret seed. It leaves the environment, so that the submission cannot read it."""
    text = os.environ.pop("POPCORN_SEED", "")
    return int(text) if text else None
