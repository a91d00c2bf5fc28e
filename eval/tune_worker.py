"""The tuner's child for the Cholesky problem, with the evaluator's inputs, checks and timing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import timing
import torch
import trials
from checks import check_unchanged
from engines import find_dispatcher
from timing import Kernel

from cholkit.grade.harness.timing import Stats
from cholkit.tune.bench import Bench, Dispatcher, Message, main, time_briefly

# An engine may keep state, so its first call does not speak for the later ones.
CHECKED_INPUTS = 3


class CholeskyBench(Bench):
    inputs: Sequence[torch.Tensor] = ()
    originals: Sequence[torch.Tensor] = ()

    @staticmethod
    def find_dispatcher(module: object) -> Dispatcher | None:
        return find_dispatcher(module)

    def load(self, request: Message) -> Message:
        self.inputs, self.originals = [], []
        torch.cuda.empty_cache()
        inputs = trials.benchmark_inputs(request["case"])
        self.inputs, self.originals = inputs, [data.clone() for data in inputs]
        self.device.synchronize()
        return {}

    def check_kernel(self, kernel: Kernel, tests: list[Any]) -> None:
        for data in self.inputs[:CHECKED_INPUTS]:
            trials.check_input(kernel, data, self.device, second_call=True)
        for case in tests:
            trials.run_test(kernel, case, self.device, second_call=True)

    def time_kernel(self, kernel: Kernel) -> Stats:
        run = partial(timing.time_kernel, kernel, self.inputs, [], self.device)
        stats = time_briefly(run, calls=len(self.inputs))
        check_unchanged(self.originals, self.inputs)
        return stats

    def has_sound_inputs(self) -> bool:
        return all(map(torch.equal, self.originals, self.inputs))


if __name__ == "__main__":
    main(CholeskyBench)
