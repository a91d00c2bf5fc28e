"""`cholkit precompile` asks the loader for the very builds that a call on that card would."""

import sys

import pytest
import torch
from click.testing import CliRunner

from cholkit import linalg
from cholkit.cli import main


def part(name):
    return sys.modules[linalg.cholesky.__module__.replace("linalg", name)]


@pytest.fixture
def builds(monkeypatch):
    builds = []
    monkeypatch.setattr(part("library.kernels"), "load_extension", lambda *a: builds.append(a[:4]))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    return builds


def precompile(*arguments):
    return CliRunner().invoke(main, ["precompile", *arguments])


@pytest.mark.parametrize(
    ("name", "capability", "kib"),
    [(name, 90, 227) for name in ("H100", "90", "9.0", "sm_90")]
    + [("A100", 80, 163), ("L4", 89, 99), ("sm_120", 120, 99)],
)
def test_the_builds_are_those_of_a_first_call(builds, monkeypatch, name, capability, kib):
    assert f"sm_{capability}" in precompile("--gpu", name).output
    kernels = part("library.kernels")
    card = kernels.Card("any", capability, 1024 * kib, capability)
    monkeypatch.setattr(kernels, "card_of", lambda _: card)
    for each in ("library", "solves", "tiles"):
        kernels.load_part.__wrapped__(each, 0)
    assert len(builds) == 6 and builds[:3] == builds[3:]


def test_without_a_card_it_builds_for_both_kinds(builds):
    assert precompile().exit_code == 0
    assert [flags[2][-7:] for *_, flags in builds] == ["=sm_90a"] * 3 + ["sm_100a"] * 3


@pytest.mark.parametrize(("card", "words"), [("T4", "not 75"), ("toaster", "neither a card")])
def test_a_card_without_cuda_kernels_is_refused(builds, card, words):
    result = precompile("--gpu", card)
    assert result.exit_code and words in result.output and not builds


def test_a_cpu_build_of_torch_is_refused(builds, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "needs a CUDA build of torch" in precompile().output
