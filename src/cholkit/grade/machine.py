"""Asks torch what it runs on, for the evaluators that do not say."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from cholkit.errors import CholkitError
from cholkit.probe import Unavailable, ask_package

CPU = "CPU"
PROBE_TIMEOUT_S = 120


@dataclass(frozen=True)
class Machine:
    device: str
    torch: str

    @property
    def has_gpu(self) -> bool:
        return self.device != CPU


def require_torch(work: str) -> None:
    if find_spec("torch") is None:
        raise CholkitError(f"{work} needs torch: run `{sys.executable} -m pip install torch`")


@cache
def find_machine() -> Machine:
    """In a child, so that the grader holds nothing on the GPU while a submission is timed."""
    name = f"torch.cuda.get_device_name() if torch.cuda.is_available() else {CPU!r}"
    try:
        return Machine(*ask_package("torch", name, "torch.__version__", timeout_s=PROBE_TIMEOUT_S))
    except Unavailable as error:
        raise CholkitError(f"torch does not start: {error}") from None
