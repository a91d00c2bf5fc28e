"""What fails on the server although no line of the file is wrong."""

import pytest

from cholkit.check.entry import check_file
from tests.check.findings import said

pytestmark = pytest.mark.slow

BUILD = """
import os
from torch.utils.cpp_extension import load_inline

{line}
load_inline("mine", "", "__global__ void fill() {{}}", extra_cuda_cflags={flags})
custom_kernel = abs
"""


@pytest.mark.parametrize(
    ("line", "flags", "target"),
    [
        ('os.environ["TORCH_CUDA_ARCH_LIST"] = "10.0"', [], "sm_100"),
        # This machine's list is not the server's.
        ('os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "8.0")', ["-O3"], "sm_80"),
        ('os.environ["TORCH_CUDA_ARCH_LIST"] = "9.0"', ["-arch=sm_120"], "sm_120, compute_120"),
    ],
)
def test_a_list_of_other_cards_is_refused(entry, monkeypatch, line, flags, target):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "7.5")
    entry.write({"entry.py": BUILD.format(line=line, flags=flags)})
    (finding,) = said(entry.check(), "mine")
    assert finding.startswith("failed") and f"name {target}, and H100 is sm_90" in finding


@pytest.mark.parametrize(("name", "fails"), [("custom_kernel", True), ("forward", False)])
def test_a_file_needs_the_function_that_the_board_imports(entry, monkeypatch, name, fails):
    entry.write({"problems/copy/reference.py": f"def run():\n    from submission import {name}\n"})
    monkeypatch.chdir(entry.root)
    report = check_file(b"forward = abs\n", "mine.py", "copy", "H100", "upload")
    assert ("has no `custom_kernel`" in (report.failure or "")) is fails


@pytest.mark.parametrize("line", ["from task import inpt_t", "import task; task.inpt_t"])
@pytest.mark.parametrize("has_task", [True, False])
def test_a_name_that_the_boards_task_lacks_fails(entry, line, has_task):
    if has_task:
        listing = entry.root / "problems/copy/task.yml"
        row = "files:\n  - {name: task.py, source: task.py}"
        listing.write_text(listing.read_text().replace("files:", row))
        entry.write({"problems/copy/task.py": "input_t = output_t = int\n"})
    entry.write({"entry.py": f"{line}\ncustom_kernel = abs\n"})
    (finding,) = said(entry.check(), "submission.py")
    assert finding.startswith("failed" if has_task else "unchecked") and "inpt_t" in finding
