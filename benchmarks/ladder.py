"""What the ladder and odd sizes cost on this GPU. Run it as `python -m benchmarks.ladder`.

It prints one line for each target, and exits non-zero if any is missed.
"""

import functools
import importlib
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from eval.inputs import generate_input

Engine = Callable[[torch.Tensor], object]
Finding = tuple[str, bool]

SMALL = [(4096, 32), (1024, 64), (256, 128), (64, 256)]
MIDDLE = [(16, 512), (640, 512), (4, 1024), (60, 1024), (2, 2048), (8, 2048), (1, 4096), (2, 4096)]
LARGE = [(1, 8192), (1, 16384), (1, 32768)]
ODD = [(1024, 33), (1024, 63), (256, 100), (256, 127), (64, 255), (16, 447), (640, 575), (4, 1000)]
ODD += [(60, 1023), (1, 5000), (1, 5001), (1, 16383)]

submission: Any = importlib.import_module("submission")


def microseconds(engines: list[Engine], data: torch.Tensor, repeats: int = 9) -> list[float]:
    """Each engine's median, with the engines taking turns on copies that together overflow L2."""
    inputs = [data, *(data.clone() for _ in range(min(50, (256 << 20) // data.nbytes) - 1))]
    samples: list[list[float]] = [[] for _ in engines]
    timer: Any = torch.cuda.Event
    for _ in range(repeats + 1):
        for engine, times in zip(engines, samples, strict=True):
            start, end = timer(enable_timing=True), timer(enable_timing=True)
            torch.empty(256 << 20, dtype=torch.uint8, device="cuda").zero_()
            start.record()
            outputs = [engine(each) for each in inputs]
            end.record()
            end.synchronize()
            times.append(1000 * start.elapsed_time(end) / len(outputs))
            del outputs
    return [statistics.median(times[1:]) for times in samples]


def guard_costs() -> Iterator[Finding]:
    """Against a build whose ladder ends at the first rung."""
    capability, table = submission._card(0)
    guarded = submission.load_kernels(capability)
    bare = submission.build_kernels(capability, "CHOLKIT_TOP_RUNG=kFast")
    for batch, n in SMALL + MIDDLE + LARGE:
        route = table.route(batch, n)
        driver = submission.CUDA_DRIVERS[route.engine]
        engines: list[Engine] = [
            functools.partial(driver, kernels, **route.settings) for kernels in (guarded, bare)
        ]
        ours, without = microseconds(engines, generate_input(batch, n, 2, 0))
        cost = ours - without
        yield f"guard {batch}x{n}: {cost:+.1f} on {without:.1f} us", cost <= max(2, 0.03 * without)


def climbs() -> Iterator[Finding]:
    """Every matrix fails at its last pivot, which wastes the most work."""
    for batch, n in SMALL + MIDDLE + LARGE:
        data = generate_input(batch, n, 2, 0)
        data[:, -1, :], data[:, :, -1] = data[:, 0].clone(), data[:, 0].clone()
        data[:, -1, -1] = data[:, 0, 0] * (1 + (2**-9 if n >= 512 else -n * 2**-23))
        ours, theirs = microseconds([submission.custom_kernel, torch.linalg.cholesky_ex], data, 1)
        yield f"climb {batch}x{n}: {ours:.1f} us, torch {theirs:.1f}", ours < theirs


def odd_sizes() -> Iterator[Finding]:
    for batch, n in ODD:
        odd, even = (
            microseconds([submission.custom_kernel], generate_input(batch, size, 2, 0), 5)[0]
            for size in (n, n + -n % 64)
        )
        yield f"odd {batch}x{n}: {odd:.1f} us, {odd / even:.2f} of the next 64", odd <= 1.5 * even


def main() -> int:
    missed = 0
    for findings in (odd_sizes(), climbs(), guard_costs()):
        for text, met in findings:
            print("ok    " if met else "MISSED", text, flush=True)
            missed += not met
    return min(missed, 1)


if __name__ == "__main__":
    sys.exit(main())
