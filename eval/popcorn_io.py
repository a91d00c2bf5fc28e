"""The harness's end of the leaderboard's protocol: cases come in, `key: value` lines go out."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TextIO

from inputs import FAMILIES

from task import TestSpec


class Exit(IntEnum):
    OK = 0
    USAGE = 2
    CUDA_FAILURE = 110
    NO_PIPE = 111
    WRONG_RESULT = 112
    BAD_SPEC = 113


@dataclass(frozen=True)
class Case:
    line: str
    spec: TestSpec


def parse_case(line: str, secret: int | None, families: Collection[str] = FAMILIES) -> Case:
    """Read a line such as `batch: 16; n: 32; cond: 2; seed: 7`, and mix in the secret seed."""
    pairs = (part.partition(":") for part in line.split(";"))
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    try:
        batch, n, cond, seed = (int(fields.pop(key)) for key in ("batch", "n", "cond", "seed"))
    except (KeyError, ValueError):
        raise ValueError(f"{line!r} needs whole numbers for batch, n, cond and seed") from None
    family = fields.pop("case", "dense").lower()
    if fields:
        raise ValueError(f"{line!r} has unknown keys: {', '.join(fields)}")
    if family not in families:
        raise ValueError(f"{line!r} names none of the cases {', '.join(families)}")
    if batch < 1 or n < 1 or cond < 0:
        raise ValueError(f"{line!r} needs batch and n of at least 1, and cond of at least 0")
    if secret is not None:
        seed += (seed + secret) * (seed + secret + 1) // 2
    return Case(line, TestSpec(batch=batch, n=n, cond=cond, seed=seed, case=family))


def take_secret() -> int | None:
    """The secret seed. It leaves the environment, so that the submission cannot read it."""
    text = os.environ.pop("POPCORN_SEED", "")
    return int(text) if text else None


def read_cases(spec_file: Path, secret: int | None, families: Collection[str]) -> list[Case]:
    return [parse_case(line, secret, families) for line in spec_file.read_text().splitlines()]


class Pipe:
    """Sends each fact at once, so that it survives a crash."""

    def __init__(self, file: TextIO) -> None:
        self.file = file

    def send(self, key: str, value: object) -> None:
        one_line = " ".join(str(value).split())
        self.file.write(f"{key}: {one_line}\n")
        self.file.flush()
