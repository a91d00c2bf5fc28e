"""Finds Nsight Compute, words its command, and explains its failures."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.grade.process import Ending
from cholkit.grade.profile.counters import METRICS
from cholkit.grade.protocol import describe_exit
from cholkit.toolchain import DEFAULT_CUDA_HOME

LOG_NAME = "ncu.log"  # Relative, since ncu expands a % anywhere in the path.
ERROR_MARK = "==ERROR=="
NO_PERMISSION = (
    "ncu may not read the GPU's counters (ERR_NVGPUCTRPERM): run as an administrator, "
    "or have one load the driver with NVreg_RestrictProfilingToAdminUsers=0"
)


def find_ncu() -> str:
    toolkit = Path(os.environ.get("CUDA_HOME") or DEFAULT_CUDA_HOME, "bin")
    if found := shutil.which("ncu") or shutil.which("ncu", path=toolkit):
        return os.path.abspath(found)  # It will run in another folder.
    raise CholkitError(
        f"--ncu needs Nsight Compute, and ncu is neither on PATH nor in {toolkit}: "
        "install it, or add its folder to PATH"
    )


def ncu_command(ncu: str, launch_count: int, target: Sequence[str]) -> list[str]:
    options = {
        "--target-processes": "all",  # Python may be a wrapper script.
        "--profile-from-start": "off",
        "--clock-control": "none",  # By default it locks the clocks of a card that others may use.
        "--launch-count": str(launch_count),
        "--metrics": ",".join(METRICS),
        "--page": "raw",
        "--print-units": "base",
        "--log-file": LOG_NAME,  # Apart from what the submission prints.
    }
    return [ncu, "--csv", *(word for pair in options.items() for word in pair), *target]


def explain_failure(ending: Ending, log: str) -> str | None:
    """One line on why ncu failed, or None if it did not."""
    if ending.interrupted:
        return "interrupted"
    # A cause on stderr comes before the log, which then says only that the target failed.
    printed = "\n".join([ending.stderr, log, ending.stdout])
    if "ERR_NVGPUCTRPERM" in printed:
        return NO_PERMISSION
    if ending.timed_out:
        return f"timed out after {ending.seconds:.0f} s: name fewer shapes, or lower --launch-count"
    errors = [line for line in printed.splitlines() if line.startswith(ERROR_MARK)]
    if errors:
        return f"ncu says: {errors[0].removeprefix(ERROR_MARK).strip()}"
    return f"ncu {describe_exit(ending.exit_code)}" if ending.exit_code else None
