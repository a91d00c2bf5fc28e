"""The tuner's child process: `python tune_worker.py REQUESTS`.

It describes the card, then answers each line of the file REQUESTS with one line on descriptor
POPCORN_FD. Both are JSON. It decides nothing, so the tuner loses nothing when it dies.
"""

import importlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import devices
import torch
import trials
from checks import CheckError, check_unchanged
from engines import Dispatcher, find_dispatcher
from harness import is_usable
from timing import Kernel, Plan, Stats, take_turns, time_kernel

Message = dict[str, Any]

TIMED_NS = 50e6  # For one candidate, or for one side of one round of a duel.
MAX_REPEATS = 30
DUEL_ROUNDS = 3
# An engine may keep state, so its first call does not speak for the later ones.
CHECKED_INPUTS = 3


class Bench:
    """Runs a submission's engines on one shape at a time."""

    def __init__(self, dispatcher: Dispatcher, device: devices.Device) -> None:
        self.dispatcher, self.device = dispatcher, device
        self.inputs: list[torch.Tensor] = []
        self.originals: list[torch.Tensor] = []

    def answer(self, request: Message) -> Message:
        try:
            reply: Message = getattr(self, request["kind"])(request)
            return reply
        except Exception as error:
            kind = "" if isinstance(error, CheckError) else f"{type(error).__name__}: "
            # Making and checking the matrices takes more memory than any engine does.
            too_large = isinstance(error, torch.OutOfMemoryError) and request["kind"] == "check"
            cause = (kind + str(error)).partition("\n")[0][:200]
        return {"error": cause, "too_large": too_large, "spoilt": not self._is_sound()}

    def probe(self, request: Message) -> Message:
        """Which of these engines cannot be had. It compiles the CUDA ones."""
        return {"absent": [e for e in request["engines"] if not self.dispatcher.engine(0, e, {})]}

    def load(self, request: Message) -> Message:
        self.inputs, self.originals = [], []
        torch.cuda.empty_cache()
        inputs = trials.benchmark_inputs(request["case"])
        self.inputs, self.originals = inputs, [data.clone() for data in inputs]
        self.device.synchronize()
        return {}

    def check(self, request: Message) -> Message:
        (kernel,) = self._kernels(request)
        for data in self.inputs[:CHECKED_INPUTS]:
            trials.check_input(kernel, data, self.device, second_call=True)
        for case in request["tests"]:
            trials.run_test(kernel, case, self.device, second_call=True)
        return {}

    def time(self, request: Message) -> Message:
        return _times(self._time(kernel) for kernel in self._kernels(request))

    def duel(self, request: Message) -> Message:
        """The errors are those between rounds, so they show a drifting clock."""
        return _times(map(Stats.of, take_turns(self._kernels(request), self._time, DUEL_ROUNDS)))

    def _kernels(self, request: Message) -> list[Kernel]:
        return [self._kernel(**choice) for choice in request["choices"]]

    def _kernel(self, engine: str, settings: dict[str, int]) -> Kernel:
        if (kernel := self.dispatcher.engine(0, engine, settings)) is None:
            raise LookupError("not in this build; see `cholkit build --profile tune`")
        return kernel

    def _time(self, kernel: Kernel) -> Stats:
        run = partial(time_kernel, kernel, self.inputs, [], self.device)
        stats = run(Plan(1, discarded_repeats=1))
        repeat_ns = max(stats.mean * len(self.inputs), 1)
        if repeat_ns < 4 * TIMED_NS:  # A slower repeat is steady enough alone.
            stats = run(Plan(min(max(round(TIMED_NS / repeat_ns), 2), MAX_REPEATS)))
        check_unchanged(self.originals, self.inputs)
        return stats

    def _is_sound(self) -> bool:
        """Whether the next candidate would get a working GPU and undamaged inputs."""
        if not is_usable(self.device):
            return False
        return all(map(torch.equal, self.originals, self.inputs))


def _times(all_stats: Iterable[Stats]) -> Message:
    return {"times": [[stats.mean, stats.err] for stats in all_stats]}


def serve(requests: Iterable[str]) -> Iterator[Message]:
    dispatcher = find_dispatcher(importlib.import_module("submission"))
    device = devices.find_device()
    if not device.is_gpu:
        yield {"error": f"tuning needs a GPU, and torch {torch.__version__} finds none"}
    elif dispatcher is None:
        yield {"error": "the submission defines no DISPATCHER; build it again"}
    else:
        card: Any = torch.cuda.get_device_properties(0)
        bench = Bench(dispatcher, device)
        yield {
            "name": device.name,
            "capability": 10 * card.major + card.minor,
            "shared_memory": card.shared_memory_per_block_optin,
            "torch": torch.__version__,
        }
        yield from (bench.answer(json.loads(line)) for line in requests)


if __name__ == "__main__":
    with open(sys.argv[1]) as lines, open(int(os.environ["POPCORN_FD"]), "w") as pipe:
        for message in serve(lines):
            print(json.dumps(message), file=pipe, flush=True)
