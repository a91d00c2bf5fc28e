"""One case of any board, timed or profiled. A trial returns its row's keys, or raises."""

import json
import sys
from dataclasses import asdict
from typing import Any

from cholkit.grade.board import Arguments, Board, Kernel, clone
from cholkit.grade.harness.devices import Device
from cholkit.grade.harness.kernel_trace import trace_kernels
from cholkit.grade.harness.pipe import Pipe
from cholkit.grade.harness.rows import Fields, attempt, off_the_clock

# The first call may compile, and the second may record a graph.
WARM_UP_CALLS = 3


def time_case(board: Board, kernel: Kernel, case: Arguments, pipe: Pipe) -> Fields:
    data = board.make_input(case)
    stats = board.time(kernel, data)
    with off_the_clock(pipe):
        baseline = _time_reference(board, data)
    return {**baseline, **asdict(stats)}


def _time_reference(board: Board, data: Any) -> Fields:
    """Its failure, for lack of memory say, fails no case."""
    if board.ref_kernel is None:
        return {}
    try:
        return {"baseline": board.time(board.ref_kernel, data, checked=False).mean}
    except Exception as error:
        print(f"Warning: the reference could not be timed: {error!r}", file=sys.stderr)
        return {}


def warm_up(kernel: Kernel, data: Any, device: Device) -> Any:
    """Return the last output. The calls get clones, in case the kernel writes to its input."""
    for _ in range(WARM_UP_CALLS):
        output = kernel(clone(data))
    device.synchronize()
    return output


def profile_case(board: Board, kernel: Kernel, case: Arguments) -> Fields:
    """A wrong output fails the case, but its kernels are still listed."""
    data = board.make_input(case)
    verdict = _verdict(board, data, warm_up(kernel, data, board.device))
    kernels = trace_kernels(lambda: kernel(data), board.device)
    return {"profile": json.dumps({"kernels": kernels}), **verdict}


def _verdict(board: Board, data: Any, output: Any) -> Fields:
    def check() -> Fields:
        board.check(data, output)
        return {"status": "pass"}

    return attempt(check)
