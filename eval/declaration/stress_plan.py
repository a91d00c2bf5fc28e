"""Which cases `stress` runs: the groups of `stress.yml`, and a name that stands for each case."""

import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from cholkit.errors import CholkitError
from cholkit.grade.declaration import Case, CaseNames, Shape

PLAN = Path(__file__).parents[1] / "stress.yml"
CASE_FORM = "BxN:FAMILY:COND:SEED"
# A longer seed, mixed with the secret one, could overflow the generator's 64 bits.
CASE_NAME = re.compile(r"([1-9][0-9]*)x([1-9][0-9]*):([\w.+-]+):([0-9]+):([0-9]{1,9})")
SEED_RANGE = 10**6


def case_name(case: Case) -> str:
    return "{batch}x{n}:{case}:{cond}:{seed}".format_map(case)


def parse_case_name(name: str) -> Case:
    match = CASE_NAME.fullmatch(name)
    if not match:
        raise ValueError(f"{name!r} is not {CASE_FORM}, such as 4x512:lowrank:5:1")
    batch, n, family, cond, seed = match.groups()
    return {"batch": int(batch), "n": int(n), "cond": int(cond), "seed": int(seed), "case": family}


CASE_NAMES = CaseNames(CASE_FORM, parse_case_name, case_name)


def stress_cases(shapes: Sequence[Shape] = ()) -> list[Case]:
    """All the cases, or those of the given shapes."""
    try:
        plan = yaml.safe_load(PLAN.read_bytes())
        lists_of: dict[str, list[str]] = {}
        for group in plan["groups"]:
            for shape in group["shapes"]:
                lists_of.setdefault(shape, []).extend(group["lists"])
        return [
            case
            for shape in dict.fromkeys(f"{batch}x{n}" for batch, n in shapes) or lists_of
            for name in lists_of.get(shape, plan["other_shapes"])
            for case in _expand(shape, plan["lists"][name])
        ]
    except KeyError as error:
        raise CholkitError(f"{PLAN} lacks the key {error}") from None
    except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
        raise CholkitError(f"cannot read {PLAN}: {error}") from None


def _expand(shape: str, conds_of: dict[str, list[int]]) -> Iterator[Case]:
    for family, conds in conds_of.items():
        for index, cond in enumerate(conds):
            # From the case alone, so that neither a filter nor a new group changes an input.
            stem = f"{shape}:{family}:{cond}"
            seed = zlib.crc32(f"{stem}:{conds[:index].count(cond)}".encode()) % SEED_RANGE
            yield parse_case_name(f"{stem}:{seed}")
