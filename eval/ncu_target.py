"""What Nsight Compute runs. Unlike the workbench's own target, it knows the inputs of `stress`."""

import sys
from pathlib import Path

from popcorn_io import read_cases
from stress_inputs import STRESS_FAMILIES, generate_stress_input

from cholkit.grade.harness.devices import find_device
from cholkit.grade.harness.ncu_target import show_calls
from cholkit.grade.harness.pipe import take_secret
from cholkit.grade.harness.rows import load_kernel


def main(spec_file: Path) -> None:
    cases = read_cases(spec_file, take_secret(), STRESS_FAMILIES)
    show_calls(load_kernel(), (generate_stress_input(case.spec) for case in cases), find_device())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
