"""Any board's inputs, checker and reference, for a child process that runs in its staged folder."""

import ast
import copy
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map

from cholkit.errors import CholkitError
from cholkit.grade.harness.devices import Device
from cholkit.grade.harness.timing import QUICK, Plan, Stats, time_ns

Kernel = Callable[[Any], Any]
Arguments = dict[str, Any]  # A case, as `generate_input` takes it.

DEFAULT_SEED = 42
# Some boards' references take seconds a call, where further repeats would add minutes to a run.
BRIEF = replace(QUICK, slow_repeat_s=0.2)


class CheckError(Exception):
    """The output is wrong. The message says how."""


def mix_seed(seed: int, secret: int | None) -> int:
    return seed if secret is None else seed + (seed + secret) * (seed + secret + 1) // 2


def parse_case(line: str, secret: int | None = None) -> Arguments:
    """Read a line such as `m: 128; n: 256; seed: 7`, and mix in the secret seed."""
    pairs = (part.partition(":") for part in line.split(";"))
    case = {key.strip(): _value(text.strip()) for key, _, text in pairs}
    if "seed" in case:
        case["seed"] = mix_seed(case["seed"], secret)
    return case


def read_cases(spec_file: Path, secret: int | None = None) -> list[Arguments]:
    return [parse_case(line, secret) for line in spec_file.read_text("utf-8").splitlines()]


def _value(text: str) -> Any:
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text
    if isinstance(value, list):
        return tuple(value)
    # The boards' evaluators pass `False` on as a word, which is true. Their inputs depend on that.
    return value if type(value) in (int, float, tuple) else text


def clone(data: Any) -> Any:
    return tree_map(lambda x: x.clone() if torch.is_tensor(x) else copy.deepcopy(x), data)


@dataclass(frozen=True)
class Board:
    """Kernels and the checker get clones, so one input serves any number of trials.

    A kernel may overwrite its input, and a checker may leave the answer in the input's buffer.
    """

    generate_input: Callable[..., Any]
    check_implementation: Callable[[Any, Any], Any]
    ref_kernel: Kernel | None
    device: Device

    @classmethod
    def load(cls, device: Device) -> "Board":
        """From the `reference.py` on `sys.path`."""
        try:
            module = importlib.import_module("reference")
        except ImportError as error:
            raise CholkitError(f"cannot import the board's reference.py: {error}") from None
        needed = "generate_input", "check_implementation"
        if missing := [name for name in needed if not hasattr(module, name)]:
            raise CholkitError(f"the board's reference.py has no {' and no '.join(missing)}")
        reference = getattr(module, "ref_kernel", None)
        return cls(module.generate_input, module.check_implementation, reference, device)

    def make_input(self, case: Mapping[str, Any]) -> Any:
        # Some boards draw part of an input from torch's global generator.
        torch.manual_seed(case.get("seed", DEFAULT_SEED))
        return self.generate_input(**case)

    def check(self, data: Any, output: Any) -> None:
        """Raise CheckError unless the board accepts the output."""
        self.device.synchronize()
        verdict = self.check_implementation(clone(data), output)
        if isinstance(verdict, bool):
            verdict = verdict, ""
        # An older checker returns only its complaint.
        is_right, message = verdict if isinstance(verdict, tuple) else (not verdict, verdict)
        if not is_right:
            raise CheckError(message or "the board's checker refuses the output")

    def time(self, kernel: Kernel, data: Any, plan: Plan = BRIEF, checked: bool = True) -> Stats:
        """Time one call a repeat. The first call is checked, and then those that the plan says."""
        outputs: list[Any] = []

        def repeat() -> float:
            outputs.clear()  # So that each repeat finds the same memory free.
            given = clone(data)
            return time_ns(lambda: outputs.append(kernel(given)), self.device)

        def check() -> None:
            if checked:
                self.check(data, outputs[0])

        if checked:
            repeat()
            check()
        return plan.sample(repeat, check)
