"""The tuner's child for any board: the inputs and the checker are those of its reference.py."""

import itertools
from typing import Any

import torch

from cholkit.grade.board import Board, Kernel, clone, parse_case
from cholkit.grade.harness.devices import Device
from cholkit.grade.harness.timing import Stats
from cholkit.grade.protocol import spec_text
from cholkit.tune.bench import Bench, Dispatcher, Message, main, time_briefly


class BoardBench(Bench):
    def __init__(self, dispatcher: Dispatcher, device: Device) -> None:
        super().__init__(dispatcher, device)
        self._board = Board.load(device)
        self._secrets = itertools.count(1)
        self._case: dict[str, Any] = {}
        self._data: Any = None

    def load(self, request: Message) -> Message:
        self._case, self._data = request["case"], None
        torch.cuda.empty_cache()
        self._data = self._input(self._case)
        self.device.synchronize()
        shape_of = getattr(self.dispatcher, "shape_of", None)
        return {"shape": list(map(int, shape_of(self._data)))} if shape_of else {}

    def check_kernel(self, kernel: Kernel, tests: list[Any]) -> None:
        # A new seed: freed memory holds the timed input's answer, which could hide skipped work.
        for case, secret in [(self._case, next(self._secrets)), *((test, None) for test in tests)]:
            data = self._input(case, secret)
            self._board.check(data, kernel(clone(data)))

    def time_kernel(self, kernel: Kernel) -> Stats:
        return time_briefly(lambda plan: self._board.time(kernel, self._data, plan))

    def _input(self, case: dict[str, Any], secret: int | None = None) -> Any:
        """By way of the evaluator's line for the case, which decides its values' types."""
        return self._board.make_input(parse_case(spec_text([case]), secret))


if __name__ == "__main__":
    main(BoardBench)
