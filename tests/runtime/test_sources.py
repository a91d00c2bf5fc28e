"""The runtime as it stands in the checkout, with no build."""

import inspect
import subprocess
from pathlib import Path

import torch

from cholkit import linalg
from cholkit.bundle.project import read_settings
from runtime import cuda_engines, embedded
from tests.matrices import assert_is_factor, board_input

ROOT = Path(__file__).parents[2]


def test_both_entries_work_in_one_process(device):
    from runtime import leaderboard

    matrices = board_input(2, 20)
    assert_is_factor(matrices, leaderboard.custom_kernel(matrices))
    assert_is_factor(matrices, linalg.cholesky(matrices))
    singular = torch.ones(1, 3, 3, device=device)
    assert leaderboard.custom_kernel(singular).isfinite().all()
    assert linalg.cholesky_ex(singular).info.tolist() == [2]


def test_the_bundle_carries_the_same_constants(submission):
    assert (embedded.TARGET_GPU, embedded.WITH_FAST_RUNG) == (submission.TARGET_GPU, True)
    assert {name: text.strip() for name, text in submission.ROUTE_TABLES.items()} == {
        name: text.strip() for name, text in embedded.ROUTE_TABLES.items()
    }


def test_the_cuda_text_is_the_same_program(submission):
    def tokens(text):
        command = ["g++", "-E", "-P", "-x", "c++", "-"]
        return subprocess.check_output(command, input=text, text=True).split()

    assert tokens(embedded.EXTENSIONS["main"]["cuda_source"]) == tokens(submission.CUDA_SOURCE)
    assert embedded.EXTENSIONS["main"]["cuda_flags"] == submission.EXTENSIONS["main"]["cuda_flags"]


def test_each_declared_engine_is_a_method_with_its_settings():
    declared = read_settings(ROOT).routes.engines
    methods = {
        name: inspect.getfullargspec(getattr(cuda_engines, name)).kwonlyargs
        for name in ("resident", "lookahead", "dataflow", "folded", "wide")
    }
    assert {**methods, "triton": ["replay"]} == {k: v.settings for k, v in declared.items()}
