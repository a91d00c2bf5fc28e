"""The phase `tune`: it describes the card, then answers each line of a file of requests with one.

Both are JSON. It decides nothing, so the tuner loses nothing when it dies.
"""

import importlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch

from cholkit.card import card_of
from cholkit.errors import CholkitError
from cholkit.formats.cases import Case, spec_line
from cholkit.harness import devices
from cholkit.harness.hooks import Arguments, CheckError, Hooks, Kernel, Workload
from cholkit.harness.pipe import Exit, Pipe
from cholkit.harness.timing import Plan, Stats, take_turns
from cholkit.routing import as_setting
from cholkit.toolchain import find_toolkit

Message = dict[str, Any]

TIMED_NS = 50e6  # For one candidate, or for one side of one round of a duel.
MAX_REPEATS = 30
DUEL_ROUNDS = 3


class Dispatcher(Protocol):
    """All that the tuner needs of a file's `DISPATCHER`."""

    def engine(self, device: int, name: str, settings: Mapping[str, Any]) -> Kernel | None:
        """That engine with those settings, or None if the file cannot run it on the card."""


class Bench:
    """Runs a submission's engines on one shape at a time. Each kind of request has a method."""

    def __init__(self, hooks: Hooks, dispatcher: Dispatcher) -> None:
        self._hooks, self._dispatcher = hooks, dispatcher
        self._workload: Workload | None = None

    def answer(self, request: Message) -> Message:
        try:
            reply: Message = getattr(self, request["kind"])(request)
            return reply
        except Exception as error:
            is_wrong = isinstance(error, CheckError)
            cause = str(error) if is_wrong else f"{type(error).__name__}: {error}"
            # The checker usually takes more memory than any engine does.
            too_large = isinstance(error, torch.OutOfMemoryError) and request["kind"] == "check"
        is_sound = self._hooks.device.works() and (not self._workload or self._workload.is_intact())
        first_line = cause.partition("\n")[0][:200]
        return {
            "error": first_line,
            "wrong": is_wrong,
            "too_large": too_large,
            "spoilt": not is_sound,
        }

    def probe(self, request: Message) -> Message:
        """Which of these engines cannot be had. It may compile them."""
        return {"absent": [e for e in request["engines"] if not self._dispatcher.engine(0, e, {})]}

    def load(self, request: Message) -> Message:
        """Make the inputs of a case, in place of the last ones."""
        self._workload = None
        torch.cuda.empty_cache()
        self._workload = self._hooks.load(self._read(request["case"]))
        self._hooks.device.synchronize()
        shape_of = getattr(self._dispatcher, "shape_of", None)
        return {"shape": list(map(int, shape_of(self._workload.data)))} if shape_of else {}

    def check(self, request: Message) -> Message:
        assert self._workload
        (kernel,) = self._kernels(request)
        self._workload.test(kernel)
        for case in request["tests"]:
            self._hooks.test(kernel, self._read(case))
        return {}

    def time(self, request: Message) -> Message:
        return _times(map(self._time_briefly, self._kernels(request)))

    def duel(self, request: Message) -> Message:
        """The errors are those between rounds, so they show a drifting clock."""
        means = take_turns(self._kernels(request), self._time_briefly, DUEL_ROUNDS)
        return _times(map(Stats.of, means))

    def _read(self, case: Case) -> Arguments:
        """By way of the evaluator's line for the case, which decides its values' types."""
        return self._hooks.read_case(spec_line(case), None, "tune")

    def _kernels(self, request: Message) -> list[Kernel]:
        return [self._kernel(**choice) for choice in request["choices"]]

    def _kernel(self, engine: str, settings: Mapping[str, Any]) -> Kernel:
        as_routed = {name: as_setting(value) for name, value in settings.items()}
        if (kernel := self._dispatcher.engine(0, engine, as_routed)) is None:
            raise LookupError("not in this build; see `cholkit build --profile tune`")
        return kernel

    def _time_briefly(self, kernel: Kernel) -> Stats:
        """Time one repeat, and then as many as fill TIMED_NS."""
        assert self._workload
        run = partial(self._workload.time, kernel)
        stats = run(Plan(1, check_every_repeat=False, discarded_repeats=1))
        repeat_ns = max(stats.mean * self._workload.calls, 1)
        if repeat_ns >= 4 * TIMED_NS:  # So slow a repeat is steady enough alone.
            return stats
        repeats = min(max(round(TIMED_NS / repeat_ns), 2), MAX_REPEATS)
        return run(Plan(repeats, check_every_repeat=False))


def _times(all_stats: Iterable[Stats]) -> Message:
    return {"times": [[stats.mean, stats.err] for stats in all_stats]}


def _versions() -> Message:
    versions = {"torch": str(torch.__version__), "triton": "", "nvcc": ""}
    with suppress(ImportError):
        versions["triton"] = importlib.import_module("triton").__version__
    if toolkit := find_toolkit(torch_cuda=torch.version.cuda):
        versions["nvcc"] = ".".join(map(str, toolkit.release))
    return versions


def serve(hooks_type: type[Hooks], requests: Iterable[str]) -> Iterator[Message]:
    dispatcher = getattr(importlib.import_module("submission"), "DISPATCHER", None)
    device = devices.find_device()
    try:
        if not device.is_gpu:
            raise CholkitError(f"tuning needs a GPU, and torch {torch.__version__} finds none")
        if dispatcher is None:
            raise CholkitError("the submission defines no DISPATCHER; see docs/tune.md")
        bench = Bench(hooks_type(device), dispatcher)
        card = dispatcher.card(0) if hasattr(dispatcher, "card") else card_of(0)._asdict()
    except (CholkitError, ValueError) as error:
        yield {"error": str(error)}
        return
    yield {**card, **_versions()}
    yield from (bench.answer(json.loads(line)) for line in requests)


def converse(hooks_type: type[Hooks], requests: Path, pipe: Pipe) -> Exit:
    with requests.open() as lines:
        for message in serve(hooks_type, lines):
            print(json.dumps(message), file=pipe.file, flush=True)
    return Exit.OK
