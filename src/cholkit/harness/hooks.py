"""What the harness asks of a problem. The defaults answer from any board's `reference.py`."""

import copy
import importlib
import itertools
import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from cholkit.errors import CholkitError
from cholkit.formats.cases import parse_case
from cholkit.harness.devices import Device
from cholkit.harness.timing import QUICK, Plan, Stats, time_ns

Kernel = Callable[[Any], Any]
Arguments = Any  # A case as `generate_input` takes it: a dict, which a problem may type itself.
Fields = dict[str, object]  # The protocol's keys for one row.
Trial = Callable[[Kernel, Arguments], Fields]

DEFAULT_SEED = 42
SEED_STRIDE = 1009  # A prime, so that new seeds miss those of an evaluator's own steps.
# Some boards' references take seconds a call, where further repeats would add minutes to a run.
BRIEF = replace(QUICK, slow_repeat_s=0.2)


class CheckError(Exception):
    """The submission is wrong. The message says how."""


class Hooks:
    """A kernel may overwrite its input, and a checker may leave the answer in the input's buffer.

    So both get clones, and one input serves any number of trials.
    """

    quick_plan = BRIEF
    cpu_modes: Collection[str] = ("test",)

    def __init__(self, device: Device) -> None:
        self.device = device
        try:
            self.reference = importlib.import_module("reference")
        except ImportError as error:
            raise CholkitError(f"cannot import the board's reference.py: {error}") from None
        needed = "generate_input", "check_implementation"
        if missing := [name for name in needed if not hasattr(self.reference, name)]:
            raise CholkitError(f"the board's reference.py has no {' and no '.join(missing)}")

    def read_case(self, line: str, secret: int | None, mode: str) -> Arguments:
        """As the boards' evaluators read a line of the spec file. ValueError refuses it."""
        case = {key: _argument(value) for key, value in parse_case(line).items()}
        if secret is not None and isinstance(seed := case.get("seed"), int):
            case["seed"] = seed + (seed + secret) * (seed + secret + 1) // 2
        return case

    def make_input(self, case: Arguments) -> Any:
        # Some boards draw part of an input from torch's global generator.
        torch.manual_seed(case.get("seed", DEFAULT_SEED))
        return self.reference.generate_input(**case)

    def check(self, data: Any, output: Any) -> Fields:
        """Raise CheckError unless the output is right. Return its metrics."""
        check_plain(output)
        self.device.synchronize()
        verdict = self.reference.check_implementation(clone(data), output)
        if isinstance(verdict, bool):
            verdict = verdict, ""
        # An older checker returns only its complaint.
        is_right, message = verdict if isinstance(verdict, tuple) else (not verdict, verdict)
        if not is_right:
            raise CheckError(message or "the board's checker refuses the output")
        return {}

    def test(self, kernel: Kernel, case: Arguments) -> Fields:
        data = self.make_input(case)
        return {**self.check(data, kernel(clone(data))), "status": "pass"}

    def load(self, case: Arguments) -> "Workload":
        return Workload(self, case)

    def judge_profiled(self, data: Any, output: Any) -> Fields:
        return attempt(lambda: {**self.check(data, output), "status": "pass"})

    def describe_profiled(self, data: Any, output: Any) -> Mapping[str, object]:
        """What a profile holds beside its kernels: a `route`, and counts by label."""
        return {}

    def further_modes(self) -> Mapping[str, Trial]:
        return {}


class Workload:
    """One case, ready to be timed. A repeat is one call, on a clone of its input."""

    calls = 1  # In a repeat.

    def __init__(self, hooks: Hooks, case: Arguments) -> None:
        self._hooks, self._case, self._draws = hooks, case, itertools.count(1)
        self.data = hooks.make_input(case)

    def benchmark(self, kernel: Kernel, plan: Plan) -> Fields:
        return asdict(self.time(kernel, plan))

    def time(self, kernel: Kernel, plan: Plan) -> Stats:
        """The first call is checked, and then those that the plan says."""
        return self._time(kernel, plan, checked=True)

    def time_baseline(self) -> Stats | None:
        reference = getattr(self._hooks.reference, "ref_kernel", None)
        return self._time(reference, BRIEF, checked=False) if reference else None

    def test(self, kernel: Kernel) -> None:
        """The tuner's check of a candidate at this shape."""
        # A new seed: freed memory holds the timed input's answer, which could hide skipped work.
        self._hooks.test(kernel, reseeded(self._case, next(self._draws)))

    def is_intact(self) -> bool:
        """Whether the inputs can still be timed after a candidate has failed."""
        return True

    def _time(self, kernel: Kernel, plan: Plan, checked: bool) -> Stats:
        outputs: list[Any] = []

        def repeat() -> float:
            outputs.clear()  # So that each repeat finds the same memory free.
            given = clone(self.data)
            return time_ns(lambda: outputs.append(kernel(given)), self._hooks.device)

        def check() -> None:
            if checked:
                self._hooks.check(self.data, outputs[0])

        if checked:
            repeat()
            check()
        return plan.sample(repeat, check)


def check_plain(output: object) -> None:
    """Refuse what could put off its work until a checker reads it. This reads only types."""
    for leaf in tree_leaves(output):  # A subclass of a container is a leaf too.
        is_special = hasattr(type(leaf), "__torch_function__") or isinstance(
            leaf, list | tuple | dict
        )
        if is_special and type(leaf) not in (torch.Tensor, torch.nn.Parameter, torch.Size):
            raise CheckError(
                f"it returns a {type(leaf).__name__}, which could compute when it is read, "
                "after the clock has stopped; return plain tensors"
            )


def attempt(trial: Callable[[], Fields]) -> Fields:
    try:
        return trial()
    except CheckError as error:
        return {"error": str(error), "status": "fail"}
    except Exception as error:  # The other cases are still worth knowing.
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"[:500], "status": "fail"}


def clone(data: Any) -> Any:
    return tree_map(lambda x: x.clone() if torch.is_tensor(x) else copy.deepcopy(x), data)


def reseeded(case: Arguments, draw: int) -> Arguments:
    return {**case, "seed": case["seed"] + SEED_STRIDE * draw} if "seed" in case else case


def _argument(value: object) -> object:
    if isinstance(value, list):
        return tuple(value)
    # The boards' evaluators pass `False` on as a word, which is true. Their inputs depend on that.
    return str(value) if isinstance(value, bool) else value
