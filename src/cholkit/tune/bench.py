"""The child process that holds the GPU. A subclass supplies a problem's inputs, checks and timing.

It describes the card, then answers each line of a file of requests with one line on descriptor
POPCORN_FD. Both are JSON. It decides nothing, so the tuner loses nothing when it dies.
"""

import importlib
import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

import torch

from cholkit.errors import CholkitError
from cholkit.grade.board import CheckError, Kernel
from cholkit.grade.harness import devices
from cholkit.grade.harness.timing import Plan, Stats
from cholkit.paths import nvcc_path
from cholkit.probe import Unavailable, nvcc_release

Message = dict[str, Any]

TIMED_NS = 50e6  # For one candidate, or for one side of one round of a duel.
MAX_REPEATS = 30
DUEL_ROUNDS = 3


class Dispatcher(Protocol):
    """All that the tuner needs of a file's `DISPATCHER`."""

    def engine(self, device: int, name: str, settings: Mapping[str, Any]) -> Kernel | None:
        """That engine with those settings, or None if the file cannot run it on the card."""


class Bench(ABC):
    """Runs a submission's engines on one shape at a time. Each kind of request has a method."""

    def __init__(self, dispatcher: Dispatcher, device: devices.Device) -> None:
        self.dispatcher, self.device = dispatcher, device

    @staticmethod
    def find_dispatcher(module: object) -> Dispatcher | None:
        return getattr(module, "DISPATCHER", None)

    @abstractmethod
    def load(self, request: Message) -> Message:
        """Make the inputs of the request's `case`, in place of the last ones."""

    @abstractmethod
    def check_kernel(self, kernel: Kernel, tests: list[Any]) -> None:
        """Raise unless the kernel is right at the loaded case and on these tests."""

    @abstractmethod
    def time_kernel(self, kernel: Kernel) -> Stats:
        """On the loaded inputs."""

    def has_sound_inputs(self) -> bool:
        return True

    def answer(self, request: Message) -> Message:
        try:
            reply: Message = getattr(self, request["kind"])(request)
            return reply
        except Exception as error:
            kind = "" if isinstance(error, CheckError) else f"{type(error).__name__}: "
            # The checker usually takes more memory than any engine does.
            too_large = isinstance(error, torch.OutOfMemoryError) and request["kind"] == "check"
            cause = (kind + str(error)).partition("\n")[0][:200]
        return {
            "error": cause,
            "wrong": not kind,
            "too_large": too_large,
            "spoilt": not self._is_sound(),
        }

    def probe(self, request: Message) -> Message:
        """Which of these engines cannot be had. It may compile them."""
        return {"absent": [e for e in request["engines"] if not self.dispatcher.engine(0, e, {})]}

    def check(self, request: Message) -> Message:
        (kernel,) = self._kernels(request)
        self.check_kernel(kernel, request["tests"])
        return {}

    def time(self, request: Message) -> Message:
        return _times(map(self.time_kernel, self._kernels(request)))

    def duel(self, request: Message) -> Message:
        """In turns. The errors are those between rounds, so they show a drifting clock."""
        kernels = self._kernels(request)
        rounds = [[self.time_kernel(kernel).mean for kernel in kernels] for _ in range(DUEL_ROUNDS)]
        return _times(map(Stats.of, zip(*rounds, strict=True)))

    def _kernels(self, request: Message) -> list[Kernel]:
        return [self._kernel(**choice) for choice in request["choices"]]

    def _kernel(self, engine: str, settings: Mapping[str, Any]) -> Kernel:
        if (kernel := self.dispatcher.engine(0, engine, settings)) is None:
            raise LookupError("not in this build; see `cholkit build --profile tune`")
        return kernel

    def _is_sound(self) -> bool:
        """Whether the next candidate would get a working GPU and undamaged inputs."""
        try:
            self.device.synchronize()
        except RuntimeError:  # After an illegal access, every CUDA call fails.
            return False
        return self.has_sound_inputs()


def time_briefly(run: Callable[[Plan], Stats], calls: int = 1) -> Stats:
    """Time one repeat of that many calls, and then as many as fill TIMED_NS."""
    stats = run(Plan(1, check_every_repeat=False, discarded_repeats=1))
    repeat_ns = max(stats.mean * calls, 1)
    if repeat_ns >= 4 * TIMED_NS:  # So slow a repeat is steady enough alone.
        return stats
    repeats = min(max(round(TIMED_NS / repeat_ns), 2), MAX_REPEATS)
    return run(Plan(repeats, check_every_repeat=False))


def _times(all_stats: Iterable[Stats]) -> Message:
    return {"times": [[stats.mean, stats.err] for stats in all_stats]}


def _describe(device: devices.Device) -> Message:
    card: Any = torch.cuda.get_device_properties(0)
    is_amd = bool(torch.version.hip)  # Its numbers are no compute capability.
    return {
        "name": device.name,
        "capability": 0 if is_amd else 10 * card.major + card.minor,
        "shared_memory": 0 if is_amd else card.shared_memory_per_block_optin,
    }


def _compilers() -> Message:
    versions = {"triton": "", "nvcc": ""}
    with suppress(ImportError):
        versions["triton"] = importlib.import_module("triton").__version__
    with suppress(Unavailable):
        versions["nvcc"] = nvcc_release(nvcc_path())
    return versions


def serve(bench_type: type[Bench], requests: Iterable[str]) -> Iterator[Message]:
    dispatcher = bench_type.find_dispatcher(importlib.import_module("submission"))
    device = devices.find_device()
    try:
        if not device.is_gpu:
            raise CholkitError(f"tuning needs a GPU, and torch {torch.__version__} finds none")
        if dispatcher is None:
            raise CholkitError("the submission defines no DISPATCHER; see docs/tune.md")
        bench = bench_type(dispatcher, device)
        card = dispatcher.card(0) if hasattr(dispatcher, "card") else _describe(device)
    except (CholkitError, ValueError) as error:
        yield {"error": str(error)}
        return
    yield {**card, "torch": torch.__version__, **_compilers()}
    yield from (bench.answer(json.loads(line)) for line in requests)


def main(bench_type: type[Bench]) -> None:
    with open(sys.argv[1]) as lines, open(int(os.environ["POPCORN_FD"]), "w") as pipe:
        for message in serve(bench_type, lines):
            print(json.dumps(message), file=pipe, flush=True)
