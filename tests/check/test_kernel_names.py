import pytest

from cholkit.check.sites import Survey
from tests.check.findings import said

FILE = """\
import triton
import triton.language as tl

@triton.jit
def sort(x):
    {}

@triton.jit
def other({}):
    {}
"""


@pytest.mark.parametrize(
    ("own", "parameter", "line", "kernels"),
    [
        ("tl.sort(x)", "x", "pass", ["sort", "other"]),
        ("helpers.sort(x)", "x", "pass", ["sort", "other"]),
        ("pass", "x", "tl.sort(x)", ["sort", "other"]),
        ("pass", "x", "x.sort()", ["sort", "other"]),
        ("pass", "x", "sort = x; x += sort", ["sort", "other"]),
        ("pass", "sort", "tl.load(sort)", ["sort", "other"]),
        ("pass", "x", "sort(x)", ["other"]),
        ("pass", "x", "helpers.sort(x)", ["other"]),
    ],
)
def test_a_kernel_is_left_to_its_caller_only_if_it_has_one(own, parameter, line, kernels):
    assert [site.name for site in Survey(FILE.format(own, parameter, line)).sites] == kernels


UNDECORATED = """
import triton
import triton.language as tl

def fill(x):
    tl.store(x + tl.arange(0, 100), 1.0)

def custom_kernel(data):
    triton.jit(fill)[(1,)](data)
"""


@pytest.mark.slow
def test_a_kernel_without_a_decorator_is_compiled_too(entry):
    entry.write({"entry.py": UNDECORATED})
    (finding,) = said(entry.check(), "fill")
    assert finding.startswith("failed") and "power of 2" in finding
