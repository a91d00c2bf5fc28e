import gc
import os
import sys
from pathlib import Path

import numpy
import pytest
import torch

from tests import compile_cache, interpreter

HAS_GPU = torch.cuda.is_available()

# Triton decides at import whether to interpret or to compile, so one process does only one.
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"
    interpreter.skip_idle_work()
    gc.set_threshold(50_000)  # A full collection walks all of torch's objects.
    compile_cache.key_inductors_cache()
    compile_cache.keep_results("black", "format_str")
    compile_cache.keep_results("kernelguard", "analyze_code")

# The problem's files are staged flat, so they import each other as top-level modules.
sys.path.append(str(Path(__file__).resolve().parents[1] / "eval"))

# No test, and no child of one, may leave a record in the checkout.
os.environ["CHOLKIT_NO_HISTORY"] = "1"


def pytest_addoption(parser):
    parser.addoption(
        "--ends", action="store_true", help="Run each test's first and last case only."
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--ends"):
        cases = {}
        for item in items:
            cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
        ends = {item for each in cases.values() for item in (each[0], each[-1])}
        config.hook.pytest_deselected(items=[item for item in items if item not in ends])
        items[:] = [item for item in items if item in ends]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def quiet_interpreter():
    """Triton's interpreter computes with numpy, which warns of NaN even in masked-off lanes."""
    with numpy.errstate(all="ignore"):
        yield


@pytest.fixture(scope="session")
def submission():
    """The bundled file, which is what users run."""
    import submission

    return submission


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        device = pytest.param("cuda", marks=pytest.mark.gpu) if HAS_GPU else "cpu"
        metafunc.parametrize("device", [device], scope="session")
