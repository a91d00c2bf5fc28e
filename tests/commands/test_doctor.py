"""`cholkit doctor`, on machines made of stand-ins."""

import json
import re
import sys

import pytest

from cholkit import __version__
from cholkit.doctor import checks, command

TORCH = """
from types import SimpleNamespace as Names
__version__ = {!r}
version, cuda = Names(cuda={!r}), Names(is_available=lambda: {})
"""


@pytest.fixture
def doctor(run, install, tmp_path, monkeypatch):
    """Reports by name, on a machine that has only the given packages and installed programs."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("cholkit.toolchain.DEFAULT_CUDA_HOME", str(tmp_path))
    libraries = [entry for entry in sys.path if "-packages" not in entry]
    monkeypatch.setattr("sys.path", [*libraries, str(tmp_path)])
    monkeypatch.delitem(command.CHECKS, "build")
    for name in ("CUDA_HOME", "CUDA_PATH", "CXX"):
        monkeypatch.delenv(name, raising=False)

    def report(**packages):
        for name in ("torch", "triton"):
            absent = f"raise ModuleNotFoundError('No module named {name}')"
            (tmp_path / f"{name}.py").write_text(packages.get(name, absent))
        checks._ask_torch.cache_clear()
        result = run("doctor")
        assert result.exit_code == 0
        entries = re.findall(r"^\w.*(?:\n .*)?", result.stdout, re.MULTILINE)
        return {entry.split()[1]: " ".join(entry.split()) for entry in entries}

    return report


def test_a_bare_machine_gets_a_remedy_for_everything(doctor):
    report = doctor()
    assert {"GPU", "nvcc", "ninja", "torch", "Triton", "client"} <= report.keys()
    assert all(entry.startswith("gap ") and " -> " in entry for entry in report.values())


def test_a_complete_machine_has_no_gap(doctor, install, tmp_path):
    install("nvidia-smi", "print('Card A, 1 MiB\\nCard B, 2 MiB')")
    install("nvcc", "print('release 12.10, V12.10.1')")
    for name in ("c++", "ninja", "popcorn-cli"):
        install(name, "print('1.2.3')")
    (tmp_path / ".popcorn.yaml").touch()
    report = doctor(torch=TORCH.format("2.12.0+cu130", "13.0", True), triton="__version__='3.10.0'")
    assert all(entry.startswith("ok ") for entry in report.values()), report
    assert report["GPU"] == "ok GPU Card A, 1 MiB; Card B, 2 MiB"


def test_cuda_home_outranks_path_and_may_be_too_old(doctor, install, monkeypatch):
    install("nvcc", "print('release 13.0')")
    old = install("bin/nvcc", "print('release 12.6')")
    monkeypatch.setenv("CUDA_HOME", str(old.parents[1]))
    assert doctor()["nvcc"].startswith(f"gap nvcc 12.6 at {old} -> install CUDA 12.8 or later")


@pytest.mark.parametrize(
    ("capabilities", "release", "needed"),
    [
        ("9.0 10.3", "12.8", "12.9"),
        ("10.3", "12.9", None),
        ("10.0", "12.8", None),
        ("12.1", "12.8", "12.9"),
    ],
)
@pytest.mark.slow
def test_some_cards_need_a_later_nvcc(doctor, install, capabilities, release, needed):
    answer = f"{capabilities!r}.split() if 'compute_cap' in sys.argv[1] else ['Card, 1 MiB']"
    install("nvidia-smi", f"import sys; print(*({answer}), sep='\\n')")
    install("nvcc", f"print('release {release}')")
    entry = doctor()["nvcc"]
    assert f"install CUDA {needed} or later" in entry if needed else entry.startswith("ok ")


@pytest.mark.parametrize(("version", "mark"), [(__version__, "ok"), ("0.0.1", "gap")])
@pytest.mark.slow
def test_the_wheel_of_kernels_must_be_of_this_release(doctor, tmp_path, version, mark):
    (folder := tmp_path / f"cholkit_kernels-{version}.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Name: cholkit_kernels\nVersion: {version}\n")
    assert doctor()["kernels"].startswith(f"{mark} kernels the wheel of kernels {version}")


@pytest.mark.slow
def test_the_toolchain_is_proved_by_a_build(monkeypatch):
    finding = checks.CHECKS["build"]()
    assert finding.found.startswith("built") and finding.remedy is None
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--no-such-option")
    finding = checks.CHECKS["build"]()
    assert "Unknown option '--no-such-option'" in finding.found and finding.remedy


def test_a_broken_driver_is_quoted(doctor, install):
    install("nvidia-smi", "print('version mismatch'); raise SystemExit(18)")
    assert doctor()["GPU"].startswith("gap GPU version mismatch -> ")


@pytest.mark.parametrize(
    ("torch", "words"),
    [
        (TORCH.format("2.9.1", "12.8", True), "2.9.1 -> `pip install 'torch>=2.11'`"),
        (TORCH.format("2.12.0", None, False), "install a CUDA build"),
        (TORCH.format("2.12.0", "13.0", False), "the driver supports CUDA 13.0"),
        ("import os; os._exit(3)", "ended with status 3"),
    ],
    ids=["old", "cpu", "no-gpu", "crash"],
)
@pytest.mark.slow
def test_each_gap_in_torch_is_told_apart(doctor, torch, words):
    entry = doctor(torch=torch)["torch"]
    assert entry.startswith("gap ") and words in entry


UTILS = """
import os.path, yaml, task, no_such_dsl.cute
try:
    import optional_one
except (OSError, ImportError):
    pass
def late():
    from no_such_kernels.ops import gemm
"""


@pytest.fixture
def board(run, tmp_path, monkeypatch):
    """The report on a board in the folder `sum`, whose utils.py has this text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cholkit.doctor.command.CHECKS", {})
    (folder := tmp_path / "sum").mkdir()
    files = [{"name": name, "source": name} for name in ("utils.py", "task.py")]
    (folder / "task.yml").write_text(json.dumps({"files": files, "config": {"main": "task.py"}}))
    (folder / "task.py").write_text("import click")

    def report(utils, *options):
        (folder / "utils.py").write_text(utils)
        result = run("doctor", *options)
        assert result.exit_code == 0
        return " ".join(result.stdout.split())

    return report


def test_what_a_board_imports_and_the_machine_lacks_is_named(board):
    lacking = "no_such_dsl (in utils.py), no_such_kernels (in utils.py) -> "
    report = board(UTILS, "--problem", "sum")
    assert report.startswith(f"gap board sum imports what is missing: {lacking}")


def test_the_board_is_the_projects_own_by_default(board, tmp_path):
    assert board("import yaml") == ""
    (tmp_path / "submission.toml").write_text('version = 1\nproblem = "sum"')
    assert board("import yaml") == "ok board sum imports click, yaml"


def test_a_board_that_cannot_be_read_is_a_gap(board):
    assert board("import", "--problem", "sum").startswith("gap board cannot read sum/utils.py")
    assert "it has no task.yml" in board("", "--problem", ".")
