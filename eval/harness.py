"""The child process: `python harness.py MODE SPECFILE`, with results on descriptor POPCORN_FD.

Two variables go beyond the board's protocol: CHOLKIT_QUICK asks for short timing, and
CHOLKIT_ANY_SIZE lifts the limits on size without a GPU.
"""

import importlib
import os
import random
import sys
import time
import traceback
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import timing
import torch
import trials
from checks import CheckError
from devices import Device, find_device
from inputs import FAMILIES
from popcorn_io import Case, Exit, Pipe, read_cases, take_secret
from profile_case import run_profile
from stress import run_stress
from stress_inputs import STRESS_FAMILIES
from trials import Fields
from validation import run_validation

# Triton's interpreter is slow, so without a GPU only small cases run, and only the smallest pay for
# the second call that exposes a reused buffer.
CPU_MAX_N = 256
CPU_SECOND_CALL_MAX_N = 32
CPU_STRESS_MAX_COLUMNS = 130  # Of all the matrices of a case.


@dataclass
class Harness:
    kernel: timing.Kernel
    device: Device
    pipe: Pipe
    rehearsed: bool = False

    @property
    def any_size(self) -> bool:
        return self.device.is_gpu or bool(os.environ.get("CHOLKIT_ANY_SIZE"))

    def test(self, case: Case) -> Fields:
        n = case.spec["n"]
        if n > CPU_MAX_N and not self.any_size:
            reason = f"without a GPU, n above {CPU_MAX_N} runs only when --shape names it"
            return {"message": reason, "status": "skip"}
        second_call = self.any_size or n <= CPU_SECOND_CALL_MAX_N
        return trials.run_test(self.kernel, case.spec, self.device, second_call)

    def stress(self, case: Case) -> Fields:
        if case.spec["batch"] * case.spec["n"] > CPU_STRESS_MAX_COLUMNS and not self.any_size:
            limit = f"batch times n above {CPU_STRESS_MAX_COLUMNS}"
            reason = f"without a GPU, {limit} runs only when --shape or --case names it"
            return {"message": reason, "status": "skip"}
        return run_stress(self.kernel, case.spec, self.device)

    def validate(self, case: Case) -> Fields:
        return run_validation(self.kernel, case.spec, self.device)

    def profile(self, case: Case) -> Fields:
        return run_profile(self.kernel, sys.modules.get("submission"), case.spec, self.device)

    def benchmark(self, case: Case, plan: timing.Plan) -> Fields:
        if os.environ.get("CHOLKIT_QUICK"):
            plan = timing.QUICK
        inputs = trials.benchmark_inputs(case.spec)
        if not self.rehearsed:
            self.rehearsed = True
            trials.rehearse(self.kernel, inputs, self.device)
        fields = trials.run_benchmark(self.kernel, inputs, self.device, plan)
        began = time.perf_counter()
        baseline = trials.time_torch(inputs, self.device)
        self.pipe.send("extend-timeout", time.perf_counter() - began)
        return {**baseline, **fields}


@dataclass(frozen=True)
class Mode:
    prefix: str  # Of the protocol's keys.
    trial: Callable[[Harness, Case], Fields]
    needs_gpu: bool = True
    stops_at_failure: bool = False
    families: Collection[str] = tuple(FAMILIES)


MODES = {
    "test": Mode("test", Harness.test, needs_gpu=False),
    "benchmark": Mode("benchmark", partial(Harness.benchmark, plan=timing.BENCHMARK)),
    "leaderboard": Mode(
        "benchmark", partial(Harness.benchmark, plan=timing.RANKED), stops_at_failure=True
    ),
    "stress": Mode("test", Harness.stress, needs_gpu=False, families=STRESS_FAMILIES),
    "validate": Mode("test", Harness.validate),
    "profile": Mode("test", Harness.profile, families=STRESS_FAMILIES),
}


def run_cases(harness: Harness, mode: Mode, cases: Sequence[Case]) -> Exit:
    pipe, verdict = harness.pipe, Exit.OK
    pipe.send(f"{mode.prefix}-count", len(cases))
    for index, case in enumerate(cases):
        pipe.send(f"{mode.prefix}.{index}.spec", case.line)
        fields = _attempt(harness, mode, case)
        for key, value in fields.items():
            pipe.send(f"{mode.prefix}.{index}.{key}", value)
        if "error" in fields:
            verdict = Exit.WRONG_RESULT if is_usable(harness.device) else Exit.CUDA_FAILURE
            if mode.stops_at_failure or verdict is Exit.CUDA_FAILURE:
                break
    pipe.send("check", "pass" if verdict is Exit.OK else "fail")
    return verdict


def _attempt(harness: Harness, mode: Mode, case: Case) -> Fields:
    try:
        return mode.trial(harness, case)
    except CheckError as error:
        return {"error": str(error), "status": "fail"}
    except Exception as error:  # The other cases are still worth knowing.
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"[:500], "status": "fail"}


def is_usable(device: Device) -> bool:
    """After an illegal access every CUDA call fails, so later cases would only repeat the error."""
    try:
        device.synchronize()
    except RuntimeError:
        return False
    return True


def serve(mode_name: str, spec_file: Path, device: Device, pipe: Pipe) -> Exit:
    pipe.send("device", device.name)
    pipe.send("torch", torch.__version__)
    mode = MODES[mode_name]
    if mode.needs_gpu and not device.is_gpu:
        pipe.send("error", f"{mode_name} needs a GPU, and torch {torch.__version__} finds none")
        return Exit.CUDA_FAILURE
    try:
        secret = take_secret()
        cases = read_cases(spec_file, secret, mode.families)
    except (OSError, ValueError) as error:
        pipe.send("error", f"cannot read the cases: {error}")
        return Exit.BAD_SPEC

    random.seed(secret or 42)
    torch.manual_seed(secret or 42)
    if not device.is_gpu:
        os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is first imported.
    kernel = getattr(importlib.import_module("submission"), "custom_kernel", None)
    if not callable(kernel):
        pipe.send("error", "the submission defines no function custom_kernel")
        return Exit.WRONG_RESULT
    return run_cases(Harness(kernel, device, pipe), mode, cases)


def main(arguments: Sequence[str], device: Device) -> Exit:
    descriptor = os.environ.get("POPCORN_FD", "")
    if not descriptor.isdigit():
        print("POPCORN_FD is not set. To grade a file, use eval/run.py.", file=sys.stderr)
        return Exit.NO_PIPE
    if len(arguments) != 2 or arguments[0] not in MODES:
        print(f"usage: harness.py {'|'.join(MODES)} SPECFILE", file=sys.stderr)
        return Exit.USAGE
    os.set_inheritable(int(descriptor), False)
    with open(int(descriptor), "w", encoding="utf-8", errors="replace") as file:
        return serve(arguments[0], Path(arguments[1]), device, Pipe(file))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], find_device()))
