"""Each matrix ends on the lowest rung that serves it, whatever its neighbours need."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.matrices import KINDS, LIFT_UNITS, matrix_of_kind, residual_units, rung_of


@pytest.mark.parametrize("n", [27, 33, 136])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_ends_on_its_rung(engine, engine_name, kind, n):
    matrix = matrix_of_kind(kind, n, at=n - 10)
    factor = engine(matrix)
    expected = "accurate" if kind == "fast" and not engine_name.startswith("fast") else kind
    assert rung_of(matrix, factor) == expected
    assert factor.triu(1).count_nonzero() == 0
    if kind == "lifted":
        assert residual_units(matrix, factor) < LIFT_UNITS


@pytest.mark.parametrize("at", [200, 255])
@pytest.mark.slow
def test_a_late_failure_is_never_overtaken(engines, monkeypatch, at):
    """The tiles after a failed pivot may look healthy, and must not report success first."""
    monkeypatch.setenv("EMULATOR_LATE_STAMP", str(1 << 24))  # What giving up the fast rung writes.
    matrix = matrix_of_kind("accurate", 384, at=at)
    assert rung_of(matrix, engines["fast dataflow"](matrix)) == "accurate"


@pytest.mark.skipif(torch.cuda.is_available(), reason="only the emulator can delay a stamp")
def test_the_delay_of_a_stamp_cannot_miss_unseen(engines, monkeypatch):
    monkeypatch.setenv("EMULATOR_LATE_STAMP", "12345")
    with pytest.raises(RuntimeError, match="never wrote the stamp"):
        engines["fast dataflow"](matrix_of_kind("accurate", 129, at=3))


def test_a_matrix_of_ones_is_lifted(engine, device):
    matrix = torch.ones(1, 136, 136, device=device)
    assert residual_units(matrix, engine(matrix)) < LIFT_UNITS


@pytest.mark.parametrize("name", ["resident", "dataflow", "fast dataflow", "wide", "fast wide"])
@pytest.mark.slow
@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(
    kinds=st.lists(st.sampled_from(KINDS), min_size=2, max_size=3),
    n=st.integers(130, 400),
    resident_blocks=st.integers(1, 4),
    seed=st.integers(0, 1000),
)
def test_a_mixed_batch_gives_each_matrix_its_own_bits(
    engines, name, kinds, n, resident_blocks, seed
):
    n = min(n, 256) if name == "resident" else n
    places = [1 + seed * (i + 7) % (n - 1) for i in range(len(kinds))]
    batch = torch.cat([matrix_of_kind(*pair) for pair in zip(kinds, [n] * 3, places, strict=False)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMULATOR_SEED", str(seed))
        patch.setenv("EMULATOR_RESIDENT_BLOCKS", str(resident_blocks))
        together = engines[name](batch)
    alone = torch.cat([engines[name](matrix[None]) for matrix in batch])
    torch.testing.assert_close(together, alone, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("height", [1.0, 1.12, 1.55, 2.9])
def test_equal_entries_at_the_smallest_fast_size(engines, device, height):
    """They round alike, so their errors add up while the pivots look healthy."""
    matrix = height * (0.95 + 0.05 * torch.eye(512, device=device))[None]
    factor = engines["fast dataflow"](matrix)
    assert rung_of(matrix, factor) == "fast"
    assert residual_units(matrix, factor) < 8.5
