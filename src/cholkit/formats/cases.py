"""A case, its line in a spec file, and the axes that give it a shape and a label."""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Case = dict[str, Any]  # With values that JSON can hold.
Shape = tuple[int, ...]  # A size for each axis.
# Stands for the cases of a ranked upload, of which the client gives only the score.
ALL_CASES: Case = {"cases": "all"}


def spec_line(case: Case) -> str:
    return "; ".join(f"{key}: {value}" for key, value in case.items())


def parse_case(line: str) -> Case:
    """Read a line such as `m: 128; n: 256; seed: 7`, with the values that task.yml had."""
    case = {}
    for part in line.split(";"):
        if not (pair := re.fullmatch(r"([\w.-]+):(.*)", part.strip())):
            raise ValueError(f"{line!r} is not a case: {part.strip()!r} is not `KEY: VALUE`")
        case[pair[1]] = _value(pair[2].strip())
    return case


def _value(text: str) -> Any:
    try:
        value = ast.literal_eval(text)
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        return text
    return plain_value(value) if isinstance(value, int | float | list | tuple) else text


def plain_value(value: object) -> Any:
    """What JSON cannot hold, such as a date, becomes the text that a spec file shows for it."""
    if isinstance(value, list | tuple):
        return list(map(plain_value, value))
    if isinstance(value, dict):
        return {str(key): plain_value(item) for key, item in value.items()}
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, int | None) else str(value)


def shape_text(shape: Shape) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True)
class Axes:
    """The keys of a case that `--shape` sets, and what a label shows of the others."""

    names: Sequence[str] = ()
    form: str = "SHAPE"  # How the help writes a shape.
    shown: Sequence[str] = ()  # Keys whose values follow the shape in a label.
    hidden: Sequence[str] = ()  # Keys that a label leaves out.

    def parse(self, text: str) -> Shape:
        sizes = text.lower().split("x")
        if len(sizes) != len(self.names) or not all(re.fullmatch("[1-9][0-9]*", s) for s in sizes):
            names = " and ".join(self.names)
            raise ValueError(f"{text!r} is not {self.form}: a positive number for each of {names}")
        return tuple(map(int, sizes))

    def shape(self, case: Case) -> Shape:
        """Empty unless the case has a positive size on every axis."""
        sizes = [
            size for name in self.names if isinstance(size := case.get(name), int) and size > 0
        ]
        return tuple(sizes) if len(sizes) == len(self.names) else ()

    def resized(self, case: Case, shape: Shape) -> Case:
        return case | dict(zip(self.names, shape, strict=True))

    def label(self, case: Case) -> str:
        return self._shape_label(case) or _pairs(case)

    def distinct_labels(self, cases: Sequence[Case]) -> list[str]:
        """Labels without the seed and the keys that never vary, where that tells cases apart."""
        varying = {key for case in cases for key in case if case[key] != cases[0].get(key)}
        kept = (varying - {"seed"}) or {key for case in cases for key in case} - {"seed"}
        short = [
            self._shape_label(case) or _pairs({key: case[key] for key in case if key in kept})
            for case in cases
        ]
        return [
            text if text and short.count(text) == 1 else _pairs(case)
            for text, case in zip(short, cases, strict=True)
        ]

    def _shape_label(self, case: Case) -> str | None:
        """None for a case with an undeclared key, which the label would hide."""
        shape = self.shape(case)
        if not (shape and case.keys() <= {*self.names, *self.shown, *self.hidden}):
            return None
        return " ".join([shape_text(shape), *(str(case[key]) for key in self.shown if key in case)])


def _pairs(case: Case) -> str:
    return " ".join(f"{key}={value}" for key, value in case.items())
