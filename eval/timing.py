"""The board's timing loop and its rule for when to stop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from devices import Device
from torch import Tensor

Kernel = Callable[[Tensor], Tensor]

MIN_REPEATS = 3
MIN_WALL_S = 0.1
TARGET_ERROR = 0.001


@dataclass(frozen=True)
class Stats:
    """Nanoseconds a call. The names are the protocol's keys."""

    runs: int
    mean: float
    std: float
    err: float
    best: float
    worst: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Stats":
        runs = len(samples)
        mean = math.fsum(samples) / runs
        std = math.sqrt(math.fsum((x - mean) ** 2 for x in samples) / max(runs - 1, 1))
        return cls(runs, mean, std, std / math.sqrt(runs), min(samples), max(samples))


@dataclass(frozen=True)
class Plan:
    """How long to time a case, and how often to check it."""

    max_repeats: int
    max_timed_s: float = math.inf
    max_wall_s: float = 120
    check_every_repeat: bool = True
    # A short run cannot average away the allocations of its first repeat.
    discarded_repeats: int = 0

    def is_done(self, samples: Sequence[float], wall_s: float) -> bool:
        if len(samples) >= self.max_repeats:
            return True
        if len(samples) < MIN_REPEATS or wall_s <= MIN_WALL_S:
            return False
        stats = Stats.of(samples)
        return (
            stats.err < TARGET_ERROR * stats.mean
            or stats.mean * stats.runs > self.max_timed_s * 1e9
            or wall_s > self.max_wall_s
        )


REHEARSAL = Plan(20, max_timed_s=0.1, check_every_repeat=False)
BENCHMARK = Plan(200, max_timed_s=10)
RANKED = Plan(1000, max_timed_s=30)
QUICK = Plan(1000, max_wall_s=0.2, check_every_repeat=False, discarded_repeats=1)
BASELINE = Plan(10, max_wall_s=0.1, check_every_repeat=False, discarded_repeats=1)


def time_kernel(
    kernel: Kernel,
    inputs: Sequence[Tensor],
    outputs: list[Tensor],
    device: Device,
    plan: Plan,
    check: Callable[[list[Tensor]], None] | None = None,
) -> Stats:
    """Time one call per input, repeatedly, and check every repeat or the last, as the plan says.

    `outputs` arrives with the warm-up's results, and each repeat replaces its contents. So, as on
    the board, the previous results live through a repeat and are freed inside its timed region.
    """

    def repeat() -> float:
        device.synchronize()
        device.flush_cache()
        start, end = device.new_event(), device.new_event()
        start.record()
        outputs[:] = [kernel(data) for data in inputs]
        end.record()
        device.synchronize()
        return float(start.elapsed_time(end)) * 1e6 / len(inputs)

    for _ in range(plan.discarded_repeats):
        repeat()
    samples: list[float] = []
    began = time.perf_counter()
    while not plan.is_done(samples, time.perf_counter() - began):
        samples.append(repeat())
        if check and plan.check_every_repeat:
            check(outputs)
    if check and not plan.check_every_repeat:
        check(outputs)
    return Stats.of(samples)


def take_turns(
    kernels: Sequence[Kernel], measure: Callable[[Kernel], Stats], rounds: int
) -> list[list[float]]:
    """Each kernel's mean in each round. In turns, so that a drifting clock meets them all."""
    means = [[measure(kernel).mean for kernel in kernels] for _ in range(rounds)]
    return [list(of_kernel) for of_kernel in zip(*means, strict=True)]
