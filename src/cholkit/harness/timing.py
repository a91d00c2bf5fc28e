"""Times calls as the boards' evaluators do, and knows when to stop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cholkit.harness.devices import Device

T = TypeVar("T")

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
    slow_repeat_s: float = math.inf  # A first repeat that takes so long is the only one.

    def is_done(self, samples: Sequence[float], wall_s: float) -> bool:
        if len(samples) >= self.max_repeats or (samples and samples[0] > self.slow_repeat_s * 1e9):
            return True
        if len(samples) < MIN_REPEATS or wall_s <= MIN_WALL_S:
            return False
        stats = Stats.of(samples)
        return (
            stats.err < TARGET_ERROR * stats.mean
            or stats.mean * stats.runs > self.max_timed_s * 1e9
            or wall_s > self.max_wall_s
        )

    def sample(self, repeat: Callable[[], float], check: Callable[[], None]) -> Stats:
        """Call `repeat`, which gives a time, until done. `check` follows each call, or the last."""
        for _ in range(self.discarded_repeats):
            repeat()
        samples: list[float] = []
        began = time.perf_counter()
        while not self.is_done(samples, time.perf_counter() - began):
            samples.append(repeat())
            if self.check_every_repeat:
                check()
        if not self.check_every_repeat:
            check()
        return Stats.of(samples)


BENCHMARK = Plan(200, max_timed_s=10)
RANKED = Plan(1000, max_timed_s=30)
QUICK = Plan(1000, max_wall_s=0.2, check_every_repeat=False, discarded_repeats=1)


def time_ns(call: Callable[[], object], device: Device) -> float:
    """The time between two events around the call, which finds L2 cold."""
    device.synchronize()
    device.flush_cache()
    start, end = device.new_event(), device.new_event()
    start.record()
    call()
    end.record()
    device.synchronize()
    return float(start.elapsed_time(end)) * 1e6


def take_turns(
    kernels: Sequence[T], measure: Callable[[T], Stats], rounds: int
) -> list[list[float]]:
    """Each kernel's mean in each round. In turns, so that a drifting clock meets them all."""
    means = [[measure(kernel).mean for kernel in kernels] for _ in range(rounds)]
    return [list(of_kernel) for of_kernel in zip(*means, strict=True)]
