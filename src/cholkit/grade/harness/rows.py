"""Runs a submission's trials one after another, and sends a row for each."""

import importlib
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from cholkit.errors import CholkitError
from cholkit.grade.board import CheckError, Kernel
from cholkit.grade.harness.devices import Device
from cholkit.grade.harness.pipe import Exit, Pipe

Fields = dict[str, object]  # The protocol's keys for one row.
Trial = Callable[[], Fields]


def load_kernel() -> Kernel:
    kernel: object = getattr(importlib.import_module("submission"), "custom_kernel", None)
    if not callable(kernel):
        raise CholkitError("the submission defines no function custom_kernel")
    return kernel


def send_rows(
    pipe: Pipe,
    prefix: str,
    trials: Sequence[tuple[str, Trial]],
    device: Device,
    stops_at_failure: bool = False,
) -> Exit:
    """Each trial comes with its case's line of the spec file."""
    verdict = Exit.OK
    pipe.send(f"{prefix}-count", len(trials))
    for index, (line, trial) in enumerate(trials):
        pipe.send(f"{prefix}.{index}.spec", line)
        fields = attempt(trial)
        for key, value in fields.items():
            pipe.send(f"{prefix}.{index}.{key}", value)
        if "error" in fields:
            verdict = Exit.WRONG_RESULT if is_usable(device) else Exit.CUDA_FAILURE
            if stops_at_failure or verdict is Exit.CUDA_FAILURE:
                break
    pipe.send("check", "pass" if verdict is Exit.OK else "fail")
    return verdict


def attempt(trial: Trial) -> Fields:
    try:
        return trial()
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


@contextmanager
def off_the_clock(pipe: Pipe) -> Iterator[None]:
    """For work that is not the submission's, and so does not count against the time limit."""
    began = time.perf_counter()
    yield
    pipe.send("extend-timeout", time.perf_counter() - began)
