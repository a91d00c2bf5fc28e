"""The timing loop, on a device whose clock the test controls."""

import weakref

import pytest
import torch
from timing import time_kernel

from cholkit.harness.devices import Device
from cholkit.harness.timing import BENCHMARK, QUICK, RANKED, Plan, Stats, take_turns


class Bench:
    """Logs what the loop does. Each call takes the next of `milliseconds`."""

    def __init__(self, milliseconds):
        self.log, self.now, self.milliseconds = [], 0, iter(milliseconds)
        self.device = Device("fake", True, self.note("sync"), self.note("flush"), self.event)

    def note(self, what):
        return lambda *_: self.log.append(what)

    def event(bench):
        class Event:
            def record(self):
                bench.log.append("event")
                self.time = bench.now

            def elapsed_time(self, end):
                return end.time - self.time

        return Event()

    def kernel(self, data):
        self.log.append("call")
        self.now += next(self.milliseconds)
        return data


REPEAT = ["sync", "flush", "event", "call", "call", "event", "sync"]


def test_each_repeat_flushes_times_every_input_and_is_checked():
    bench = Bench([1, 3, 3, 5])
    stats = time_kernel(bench.kernel, [0, 1], [], bench.device, Plan(2), bench.note("check"))
    assert bench.log == [*REPEAT, "check"] * 2
    assert (stats.runs, stats.mean, stats.best, stats.worst) == (2, 3e6, 2e6, 4e6)


def test_short_plan_drops_the_first_repeat_and_checks_the_last():
    bench = Bench([90, 90, 1, 1, 1, 1])
    plan = Plan(2, check_every_repeat=False, discarded_repeats=1)
    stats = time_kernel(bench.kernel, [0, 1], [], bench.device, plan, bench.note("check"))
    assert bench.log == [*REPEAT * 3, "check"]
    assert stats.mean == 1e6


def test_exactly_one_earlier_repeat_stays_alive():
    made, alive = [], []

    def kernel(data):
        alive.append(sum(output() is not None for output in made))
        output = torch.zeros(1)
        made.append(weakref.ref(output))
        return output

    time_kernel(kernel, [0, 1], [], Bench([]).device, Plan(3))
    assert alive == [0, 1, 2, 3, 2, 3]


def test_kernels_take_turns_and_each_keeps_its_own_means():
    ticks = iter(range(6))
    assert take_turns([10, 20], lambda cost: Stats.of([cost + next(ticks)]), 3) == [
        [10, 12, 14],
        [21, 23, 25],
    ]


def test_the_targets_use_the_same_loop_and_drop_its_first_round(monkeypatch):
    from benchmarks import measure

    bench = Bench(each for each in (90, 90, 1, 5, 2, 7, 30, 6) for _ in "ab")
    monkeypatch.setattr(measure, "find_device", lambda: bench.device)
    monkeypatch.setattr("trials.MAX_INPUTS", 2)
    assert measure.microseconds([bench.kernel] * 2, torch.zeros(1), repeats=3) == [2e3, 6e3]
    assert bench.log == REPEAT * 8


def test_stats_use_the_sample_deviation():
    assert Stats.of([1, 3, 5]) == Stats(3, 3, 2, 2 / 3**0.5, 1, 5)
    assert Stats.of([7]).std == 0


NOISY = [1e3, 2e3]


@pytest.mark.parametrize(
    ("plan", "samples", "wall_s", "done"),
    [
        (BENCHMARK, [1e3] * 2, 500, False),
        (BENCHMARK, [1e3] * 3, 0.09, False),
        (BENCHMARK, [1e3] * 3, 0.11, True),
        (BENCHMARK, [999, 1000, 1001], 1, True),
        (BENCHMARK, [998, 1000, 1002], 1, False),
        (BENCHMARK, NOISY * 2, 119, False),
        (BENCHMARK, NOISY * 2, 121, True),
        (BENCHMARK, [3e9, 4e9, 5e9], 20, True),
        (RANKED, [3e9, 4e9, 5e9], 20, False),
        (RANKED, [9e9, 11e9, 12e9], 40, True),
        (BENCHMARK, NOISY * 100, 0.01, True),
        (RANKED, NOISY * 100, 1, False),
        (RANKED, NOISY * 500, 1, True),
        (QUICK, NOISY, 9, False),
        (QUICK, NOISY * 2, 0.19, False),
        (QUICK, NOISY * 2, 0.21, True),
    ],
)
def test_stop_rule(plan, samples, wall_s, done):
    assert plan.is_done(samples, wall_s) is done
