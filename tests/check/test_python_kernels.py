"""Triton and CuTe DSL kernels, and the import of the file that holds them."""

from importlib.util import find_spec

import pytest

from cholkit.check import dry_run
from cholkit.check.entry import check_file
from tests.check.findings import kernels, said

pytestmark = pytest.mark.slow

TRITON = """
import torch
import triton
import triton.language as tl

SMS = torch.cuda.get_device_properties(0).multi_processor_count


@triton.jit
def offsets(BLOCK: tl.constexpr):
    return tl.arange(0, BLOCK)


@triton.autotune([triton.Config({"BLOCK": n}) for n in (32, 64, 128)], key=[])
@triton.jit
def tuned(x, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK < 128, "too wide")
    tl.store(x + offsets(BLOCK), 1.0)


@triton.jit
def large(x):
    tl.store(x, tl.sum(tl.load(x + offsets(256))))


@triton.jit
def declared(x, BLOCK: tl.constexpr, TYPE: tl.constexpr):
    tl.store(x + offsets(BLOCK), tl.zeros((BLOCK,), TYPE))


@triton.jit
def after_a_value(x):
    tl.store(x, 0.0)


def custom_kernel(data):
    assert data.is_cuda and data.device.type == "cuda"
    with torch.cuda.device(data.device):
        output = torch.empty(data.shape, device=data.device)
    tuned[(SMS,)](output)
    if data.numel() > 64:
        large[(1,)](output)
    try:
        if output[0].item():
            return output
    except Exception:
        pass
    after_a_value[(1,)](output)
"""
CUTE = """
import cutlass
import cutlass.cute as cute
from cutlass.cute.runtime import from_dlpack


@cute.kernel
def swap(x: cute.Tensor, size: cutlass.Constexpr):
    i, _, _ = cute.arch.thread_idx()
    shared = cutlass.utils.SmemAllocator().allocate_tensor(x.element_type, cute.make_layout(size))
    shared[i] = x[i]
    cute.arch.sync_threads()
    x[i] = shared[i ^ 1]


@cute.jit
def launch(x: cute.Tensor, size: cutlass.Constexpr):
    assert x.memspace == cute.AddressSpace.gmem
    swap(x, size).launch(grid=(1, 1, 1), block=(64, 1, 1))


@cute.jit
def broken(x: cute.Tensor):
    x.nonsense()


def custom_kernel(data):
    cute.compile(launch, from_dlpack(data), 256)(from_dlpack(data))
    broken(from_dlpack(data))
"""


@pytest.fixture(scope="module")
def report(new_entry):
    entry = new_entry()
    # The star keeps the kernels in a module of their own.
    entry.write({"entry.py": "from kernels import *\n", "kernels.py": TRITON})
    entry.configure("""
        [signatures]
        declared = { x = "float16[8, 8]", BLOCK = 64, TYPE = "tl.float16", num_warps = 2 }
        gone = {}
        """)
    return entry.check()


def test_the_first_case_compiles_each_setting_of_an_autotuner(report):
    passed, warning = said(report, "tuned")
    assert passed.startswith("passed: tuned compiles for H100") and "with n: 64)" in passed
    assert warning.startswith("warning") and "too wide" in warning and not report.failure
    assert list(kernels(report, "tuned")) == [f"tuned BLOCK={n} num_warps=4" for n in (32, 64)]


def test_a_later_case_reaches_a_kernel_that_the_first_does_not(report):
    assert "with n: 1000000000)" in said(report, "large")[0]
    (kernel,) = kernels(report, "large").values()
    assert kernel.registers > 0 and kernel.shared_memory > 0 and kernel.spill_stores == 0


def test_a_declared_call_compiles_its_kernel(report):
    assert list(kernels(report, "declared")) == ["declared BLOCK=64 TYPE=fp16 num_warps=2"]
    assert "defines no `gone`" in said(report, "signatures.gone")[0]


def test_a_kernel_that_needs_a_gpus_values_is_unchecked(report):
    (line,) = said(report, "after_a_value")
    assert line.startswith("unchecked") and "a tensor's values need a GPU" in line
    assert said(report, "offsets") == []


def test_kernels_that_the_card_cannot_run_fail(entry):
    code = """
        import triton
        import triton.language as tl

        @triton.jit
        def odd(x):
            tl.store(x + tl.arange(0, 3), 1.0)

        @triton.jit
        def greedy(x, n):
            rows, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
            for k in range(n):
                tile = tl.load(x + k * 4096 + rows[:, None] * 64 + rows[None, :])
                total = tl.dot(tile, tile, total)
            tl.store(x, tl.sum(total))

        def custom_kernel(data):
            try:
                odd[(1,)](data)
            except Exception:
                greedy[(1,)](data.half(), 64, num_stages=32)
        """
    entry.write({"entry.py": code})
    entry.configure('signatures.odd = { x = "fp32[4]" }')
    failure = entry.check().failure
    assert "odd does not compile for H100" in failure and "power of 2" in failure
    assert "greedy does not compile" in failure and "shared memory" in failure
    assert "`fp32` is not a dtype" in failure


@pytest.mark.skipif(not find_spec("cutlass"), reason="needs the CuTe DSL")
def test_cute_kernels_compile_or_fail(entry):
    entry.write({"entry.py": CUTE})
    entry.configure('signatures.launch = { x = "float16[64]", size = 64 }')
    report = entry.check()
    found = [kernel for finding in report.findings for kernel in finding.kernels]
    assert [(each.name, each.shared_memory) for each in found] == [("swap", 128), ("swap", 1024)]
    assert report.failure.startswith("broken does not compile") and "nonsense" in report.failure
    assert said(report, "CuTe kernel") == [] and entry.check() == report


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("[][0]", "failed: mine.py fails at import: mine.py:1: IndexError"),
        ("open('/only/on/the/server')", "unchecked: the import of mine.py is not checked"),
        ("try: import gone\nexcept ImportError: pass\ngone.run()", "unchecked"),
        ("import os; os.abort()", "unchecked: the rest of mine.py is not checked"),
    ],
)
def test_an_import_that_does_not_finish_never_passes(monkeypatch, tmp_path, code, expected):
    monkeypatch.chdir(tmp_path)
    (line,) = said(check_file(code.encode(), "mine.py", "copy", "H100", "local"), "mine.py")
    assert line.startswith(expected)


def test_a_long_wait_shows_progress_and_an_endless_one_is_ended(entry, monkeypatch, capsys):
    monkeypatch.setattr(dry_run, "TICK_S", 0.05)
    monkeypatch.setattr(dry_run, "TIMEOUT_S", 1)
    entry.write({"entry.py": "custom_kernel = abs\nwhile True:\n    pass\n"})
    assert "had not finished in 1 s" in said(entry.check(), "submission.py")[0]
    assert " s: " in capsys.readouterr().err


def test_signatures_are_advised_only_where_they_are_read(entry, monkeypatch):
    code = "import triton\n@triton.jit\ndef idle(): pass\ncustom_kernel = abs\n"
    entry.write({"entry.py": code})
    monkeypatch.chdir(entry.root)
    assert "[signatures]" in said(entry.check(), "idle")[0]
    (line,) = said(check_file(code.encode(), "mine.py", "copy", "H100", "local"), "idle")
    assert line.startswith("unchecked") and "[signatures]" not in line
