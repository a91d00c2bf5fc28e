"""The Cholesky problem's evaluator: cholkit's harness, with these hooks."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import trials
from checks import check_factors, check_form
from inputs import FAMILIES
from rungs import count_rungs
from stress import run_stress, uncounted
from stress_inputs import STRESS_FAMILIES, generate_stress_input
from torch import Tensor
from validation import run_validation

from cholkit.harness.child import main
from cholkit.harness.hooks import CheckError, Fields, Hooks, Kernel, Trial, Workload
from cholkit.harness.timing import QUICK
from task import TestSpec

NUMBERS = ("batch", "n", "cond", "seed")
# Triton's interpreter is slow, so without a GPU only small cases run, and only the smallest pay for
# the second call that exposes a reused buffer.
CPU_MAX_N = 256
CPU_SECOND_CALL_MAX_N = 32
CPU_STRESS_MAX_COLUMNS = 130  # Of all the matrices of a case.


class CholeskyHooks(Hooks):
    quick_plan = QUICK
    cpu_modes = ("test", "stress")
    rehearsed = False

    def read_case(self, line: str, secret: int | None, mode: str) -> TestSpec:
        case = super().read_case(line, secret, mode)
        batch, n, cond, seed = numbers = [case.pop(key, None) for key in NUMBERS]
        if not all(isinstance(number, int) for number in numbers):
            raise ValueError(f"{line!r} needs whole numbers for batch, n, cond and seed")
        family = str(case.pop("case", "dense")).lower()
        families = STRESS_FAMILIES if mode in ("stress", "profile") else FAMILIES
        if case:
            raise ValueError(f"{line!r} has unknown keys: {', '.join(case)}")
        if family not in families:
            raise ValueError(f"{line!r} names none of the cases {', '.join(families)}")
        if batch < 1 or n < 1 or cond < 0:
            raise ValueError(f"{line!r} needs batch and n of at least 1, and cond of at least 0")
        return TestSpec(batch=batch, n=n, cond=cond, seed=seed, case=family)

    def make_input(self, case: TestSpec) -> Tensor:
        return generate_stress_input(case)

    def check(self, data: Tensor, output: Tensor) -> Fields:
        return {"units": check_factors([data], [output])}

    def test(self, kernel: Kernel, case: TestSpec) -> Fields:
        if case["n"] > CPU_MAX_N and not self._any_size:
            return _skipped(f"n above {CPU_MAX_N}")
        second_call = self._any_size or case["n"] <= CPU_SECOND_CALL_MAX_N
        return trials.run_test(kernel, case, self.device, second_call)

    def load(self, case: TestSpec) -> Workload:
        is_first, self.rehearsed = not self.rehearsed, True
        return trials.Inputs(case, self.device, is_first)

    def judge_profiled(self, data: Tensor, output: Tensor) -> Fields:
        try:
            return {**self.check(data, output), "status": "pass"}
        except CheckError as error:
            return uncounted(data) or {"error": str(error), "status": "fail"}

    def describe_profiled(self, data: Tensor, output: Tensor) -> Mapping[str, object]:
        check_form(data, output)
        route = _find_route(data)
        # Other files have no ladder.
        return {"route": route, "rungs": count_rungs(data, output) if route else None}

    def further_modes(self) -> Mapping[str, Trial]:
        return {"stress": self._stress, "validate": self._validate}

    def _stress(self, kernel: Kernel, case: TestSpec) -> Fields:
        if case["batch"] * case["n"] > CPU_STRESS_MAX_COLUMNS and not self._any_size:
            return _skipped(f"batch times n above {CPU_STRESS_MAX_COLUMNS}")
        return run_stress(kernel, case, self.device)

    def _validate(self, kernel: Kernel, case: TestSpec) -> Fields:
        return run_validation(kernel, case, self.device)

    @property
    def _any_size(self) -> bool:
        return self.device.is_gpu or bool(os.environ.get("CHOLKIT_ANY_SIZE"))


def _skipped(limit: str) -> Fields:
    reason = f"without a GPU, {limit} runs only when --shape or --case names it"
    return {"message": reason, "status": "skip"}


def _find_route(matrix: Tensor) -> dict[str, Any] | None:
    """What serves this input, if the file is one of cholkit's."""
    try:
        dispatcher, device = sys.modules["submission"].DISPATCHER, matrix.get_device()
        engine, settings = dispatcher.route(device, *matrix.shape[:2])
        if dispatcher.engine(device, engine, settings) is None:
            return {"engine": "triton", "settings": {}, "in_place_of": str(engine)}
        return {"engine": str(engine), "settings": {str(k): int(v) for k, v in settings.items()}}
    except Exception:  # Another file may mean anything by these names.
        return None


if __name__ == "__main__":
    main(CholeskyHooks)
