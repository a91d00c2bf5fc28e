"""Projects as `cholkit init` wrote them in release 0.1.0 build, and behave as they did then.

`released/vectorsum_v2` is that project whole. `released/cholesky` has that project's
submission.toml, unchanged, over sources that only report which files were chosen. Edit neither.
"""

import runpy
from pathlib import Path

import pytest
import torch

from cholkit.bundle.build import bundle

RELEASED = Path(__file__).with_name("released")
BOARD_TEXT = """
#line 2 "kernels_cu/api.h"
void factor();
#line 3 "kernels_cu/launch.cuh"
void launch();
#line 4 "kernels_cu/api.cu"
// The kernels.
void factor() { launch(); }

#line 2 "kernels_cu/api.h"
void factor();
"""
LIBRARY_TEXT = """
#line 1 "kernels_cu/library/api.cu"
// The library's kernels. They never lift: a matrix that is not positive definite must fail.
#define CHOLKIT_TOP_RUNG kAccurate
#line 2 "kernels_cu/api.h"
void factor();
#line 2 "kernels_cu/library/launch.cuh"
void launch(int stream = 0);
#line 4 "kernels_cu/api.cu"
// The kernels.
void factor() { launch(); }

#line 2 "kernels_cu/api.h"
void factor();
#line 2 "kernels_cu/library/bindings.cpp"
int current_stream();
"""


def load(folder, name, *variant):
    (folder / "bundled.py").write_bytes(bundle(RELEASED / name, *variant))
    names = runpy.run_path(str(folder / "bundled.py"))
    return {name: value for name, value in names.items() if not name.startswith("__")}


def test_the_starter_sums_and_keeps_its_names(tmp_path, device):
    names = load(tmp_path, "vectorsum_v2")
    values = torch.arange(10_000.0, device=device) % 7
    assert names["custom_kernel"]((values, values.new_empty(1))).item() == 29_994
    assert names.keys() == {
        *("torch", "triton", "tl", "TARGET_GPU"),
        *("SUM_BLOCK", "_sum_blocks", "sum_into", "custom_kernel"),
    }


@pytest.mark.parametrize(
    ("profile", "engine", "expected"),
    [
        (None, None, ("B200", {}, ["resident"], ["portable"], BOARD_TEXT)),
        (None, "triton", ("B200", {}, [], ["portable"], None)),
        ("library", None, ("library", {"fast": 0}, ["resident"], ["portable"], LIBRARY_TEXT)),
        ("library", "triton", ("library", {"fast": 0}, [], ["portable"], None)),
    ],
    ids=["submission", "triton", "library", "library-triton"],
)
def test_each_profile_and_engine_gets_its_replacements(tmp_path, profile, engine, expected):
    names = load(tmp_path, "cholesky", profile, engine)
    assert names["cholesky" if profile else "custom_kernel"](None) == expected
