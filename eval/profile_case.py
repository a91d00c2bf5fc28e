"""One case of `profile`: the kernels of a warmed-up call, and the route and rungs that it took."""

import json
from typing import Any

from checks import CheckError, check_factors, check_form
from devices import Device
from engines import find_dispatcher
from rungs import count_rungs
from stress import uncounted
from stress_inputs import generate_stress_input
from timing import Kernel
from torch import Tensor
from trials import Fields

from cholkit.grade.harness.kernel_trace import trace_kernels
from cholkit.grade.harness.trials import warm_up
from task import TestSpec


def run_profile(kernel: Kernel, module: object, spec: TestSpec, device: Device) -> Fields:
    """A wrong factor fails the case, but its kernels are still listed."""
    matrix = generate_stress_input(spec)
    factor = warm_up(kernel, matrix, device)
    check_form(matrix, factor)
    route = find_route(module, matrix)
    rungs = count_rungs(matrix, factor) if route else None  # Other files have no ladder.
    verdict = _verdict(matrix, factor)
    del factor  # The traced call takes its memory.
    kernels = trace_kernels(lambda: kernel(matrix), device)
    return {"profile": json.dumps({"kernels": kernels, "route": route, "rungs": rungs}), **verdict}


def find_route(module: object, matrix: Tensor) -> dict[str, Any] | None:
    """What serves this input, if the file is one of cholkit's."""
    try:
        if (dispatcher := find_dispatcher(module)) is None:
            return None
        device = matrix.get_device()
        engine, settings = dispatcher.route(device, *matrix.shape[:2])
        if dispatcher.engine(device, engine, settings) is None:
            return {"engine": "triton", "settings": {}, "in_place_of": str(engine)}
        return {"engine": str(engine), "settings": {str(k): int(v) for k, v in settings.items()}}
    except Exception:  # Another file may mean anything by these names.
        return None


def _verdict(matrix: Tensor, factor: Tensor) -> Fields:
    try:
        return {"units": check_factors([matrix], [factor]), "status": "pass"}
    except CheckError as error:
        return uncounted(matrix) or {"error": str(error), "status": "fail"}
