"""Asks torch what it runs on, for the evaluators that do not say."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache

from cholkit.errors import CholkitError

CPU = "CPU"
PROBE_TIMEOUT_S = 120
PROBE = f"""
import torch
print(torch.cuda.get_device_name() if torch.cuda.is_available() else {CPU!r})
print(torch.__version__)
"""


@dataclass(frozen=True)
class Machine:
    device: str
    torch: str

    @property
    def has_gpu(self) -> bool:
        return self.device != CPU


@cache
def find_machine() -> Machine:
    """In a child, so that the grader holds nothing on the GPU while a submission is timed."""
    command = [sys.executable, "-P", "-c", PROBE]
    try:
        child = subprocess.run(
            command, capture_output=True, errors="replace", timeout=PROBE_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        raise CholkitError(f"torch did not start within {PROBE_TIMEOUT_S} s") from None
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or f"exit code {child.returncode}"
        raise CholkitError(f"torch does not start: {cause}")
    return Machine(*child.stdout.splitlines()[-2:])
