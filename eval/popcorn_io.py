"""Reads the protocol's spec file, and refuses a line that is not a Cholesky case."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from inputs import FAMILIES

from cholkit.grade.board import mix_seed
from task import TestSpec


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
    seed = mix_seed(seed, secret)
    return Case(line, TestSpec(batch=batch, n=n, cond=cond, seed=seed, case=family))


def read_cases(spec_file: Path, secret: int | None, families: Collection[str]) -> list[Case]:
    return [parse_case(line, secret, families) for line in spec_file.read_text().splitlines()]
