"""The prefixsum_v2 example: its kernel on the emulator, and its build."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from cholkit.bundle.build import bundle
from cholkit.cli import main
from cholkit.paths import builtin_project

EXAMPLE = builtin_project() / "examples/prefixsum_v2"
EMULATOR = builtin_project() / "tests/emulator"


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    shutil.copy(EXAMPLE / "look_back.cuh", folder)
    kernel = (EXAMPLE / "scan.cuh").read_text()
    (folder / "scan.cuh").write_text(kernel.replace("__shared__ Shared shared", "SHARED_MEMORY"))
    sources = [Path(__file__).with_name("emulated_scan.cpp"), EMULATOR / "machine.cpp"]
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-I.", f"-I{EMULATOR}"]
    subprocess.run(["g++", *flags, *sources, "-o", "scan.so"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "scan.so"))

    def run(values):
        sums = torch.full((len(values) + 4,), torch.nan)
        library.scan(*(ctypes.c_void_p(x.data_ptr()) for x in (values, sums)), len(values))
        assert sums[-4:].isnan().all()
        return sums[:-4]

    return run


# With 100 resident thread blocks, a look-back passes more than one window of 32 tiles.
@pytest.mark.slow
@pytest.mark.parametrize("resident", [1, 100])
@pytest.mark.parametrize(("size", "offset"), [(1, 0), (1023, 0), (1025, 1), (51_200, 0)])
def test_the_sums_meet_the_boards_tolerance_in_any_order_of_blocks(
    scan, monkeypatch, resident, size, offset
):
    monkeypatch.setenv("EMULATOR_RESIDENT_BLOCKS", str(resident))
    values = torch.randn(size + offset, generator=torch.Generator().manual_seed(size))[offset:]
    tolerance = 1e-5 * size**0.5
    expected = values.double().cumsum(0)
    torch.testing.assert_close(scan(values).double(), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.slow
def test_small_tiles_survive_a_large_sum_between_them(scan):
    values = torch.zeros(4, 512)
    values[:, 0] = torch.tensor([2.0**30, 1, -(2.0**30), 0])
    assert scan(values.flatten())[-1] == 1


@pytest.mark.slow
def test_the_file_for_tuning_holds_every_candidate_and_the_entry_only_its_routes():
    entry, timed = (
        bundle(EXAMPLE, profile).count(b"return scan_tiles<") for profile in (None, "tune")
    )
    assert 0 < entry < timed == 12


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc") and not os.environ.get("CI"), reason="needs nvcc")
def test_the_kernel_compiles_for_its_card(tmp_path, monkeypatch):
    words = ["build", str(EXAMPLE), "--compile", "-o", str(tmp_path / "submission.py")]
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 0 and "compiles for H100" in result.output, result.output
