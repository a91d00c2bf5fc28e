"""A card that our kernels cannot serve gets one warning, and torch's results."""

import contextlib
from types import SimpleNamespace

import pytest
import torch

from tests.matrices import factor_of, normal, well_conditioned


def refuse(*_, **__):
    raise RuntimeError("no kernel image\nand a long log")


def program(module):
    """Each function, so that in turn each is the first to be called."""
    linalg = torch.linalg if module is torch else module
    matrices, lower, sides = well_conditioned(2, 5).requires_grad_(), factor_of(2, 5), normal(5, 3)
    tracked = lower.clone().requires_grad_()
    return [
        lambda: linalg.cholesky(matrices),
        lambda: linalg.cholesky(matrices.detach(), upper=True),
        lambda: torch.autograd.grad(linalg.cholesky(matrices), matrices, lower)[0],
        lambda: linalg.solve_triangular(tracked, sides, upper=False),
        lambda: module.cholesky_solve(sides, tracked),
        lambda: module.cholesky_inverse(tracked),
    ]


def assert_torch_serves(library, words, through_torch, first=0):
    expected = [call() for call in program(torch)]
    calls = program(torch if through_torch else library)
    with (
        library.installed() if through_torch else contextlib.nullcontext(),
        pytest.warns(RuntimeWarning, match=words) as caught,
    ):
        for i in [first, *range(len(calls))]:
            found = calls[i]()
            torch.testing.assert_close(found, expected[i], check_stride=through_torch)
            assert found.requires_grad == expected[i].requires_grad
    assert len(caught) == 1
    for sides in (None, normal(9, 1)):
        engine, reason = library.explain(well_conditioned(1, 9), sides=sides)
        assert engine == "torch" and words in reason and "\n" not in reason


both_ways = pytest.mark.parametrize("through_torch", [False, True])


@both_ways
def test_a_card_before_sm_80(on_card, card, monkeypatch, through_torch):
    monkeypatch.setattr(on_card, "card_of", lambda _: card._replace(capability=75))
    assert_torch_serves(on_card, "from sm_80 on", through_torch)


@both_ways
@pytest.mark.parametrize("first", [0, 4])
def test_a_failed_build(library, device, request, monkeypatch, through_torch, first):
    load_part = library.load_part.__wrapped__
    request.getfixturevalue("on_card")
    monkeypatch.setattr(library, "load_part", load_part)
    monkeypatch.setattr(library, "load_extension", refuse)
    assert_torch_serves(library, "could not be built or run: no kernel", through_torch, first)


@both_ways
@pytest.mark.parametrize("first", range(6))
def test_a_failed_first_launch(on_card, monkeypatch, through_torch, first):
    monkeypatch.setattr(on_card, "run_small", refuse)
    monkeypatch.setattr(on_card, "_run_solve", refuse)
    assert_torch_serves(on_card, "a first launch failed: no kernel", through_torch, first)


def test_a_later_failure_and_a_lack_of_memory_are_raised(on_card, monkeypatch):
    outcomes = [torch.OutOfMemoryError("full"), None, RuntimeError("later")]

    def launch(*_):
        if error := outcomes.pop(0):
            raise error

    kernels = SimpleNamespace(LARGEST_SMALL=320, factor_small=launch)
    monkeypatch.setattr(on_card, "load_part", lambda *_: kernels)
    matrices = well_conditioned(1, 5)
    with pytest.raises(torch.OutOfMemoryError):
        on_card.cholesky_ex(matrices)
    on_card.cholesky_ex(matrices)
    with pytest.raises(RuntimeError, match="later"):
        on_card.cholesky_ex(matrices)
