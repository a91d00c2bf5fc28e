"""The input families against the board's formulas, written the plain way."""

import pytest
import torch
from hooks import CholeskyHooks
from inputs import FAMILIES, generate_input
from trials import benchmark_inputs

from cholkit.harness.devices import CPU

BATCH, N, COND, SEED = 3, 24, 4, 11


def by_formula(case, device):
    draw = {"generator": torch.Generator(device).manual_seed(SEED), "device": device}
    eye = torch.eye(N, device=device)

    def ramp(decades):
        return torch.diag(10 ** torch.linspace(0, -decades, N, device=device))

    def gram(rank):
        samples = torch.randn(BATCH, N, rank, **draw)
        return samples @ samples.mT / rank

    match case:
        case "dense":
            return gram(N) + 1e-4 * eye
        case "diagonal":
            return ramp(4).expand(BATCH, N, N)
        case "spectrum":
            q = torch.linalg.qr(torch.randn(BATCH, N, N, **draw)).Q
            return q @ ramp(4) @ q.mT
        case "lowrank":
            return gram(3) + 1e-4 * eye
        case "rowscale":
            return ramp(2) @ (gram(N) + 1e-3 * eye) @ ramp(2) + 1e-6 * eye
        case "tridiagonal":
            diagonal = 1.5 + torch.rand(BATCH, N, **draw)
            above = (torch.rand(BATCH, N - 1, **draw) / 2 - 0.25).diag_embed(1)
            return diagonal.diag_embed() + above + above.mT


@pytest.mark.parametrize("case", FAMILIES)
def test_family_follows_its_formula(case):
    matrix = generate_input(BATCH, N, COND, SEED, case)
    torch.testing.assert_close(matrix, by_formula(case, matrix.device), rtol=1e-5, atol=5e-7)


@pytest.mark.parametrize("n", [1, 2, 33])
@pytest.mark.parametrize("case", FAMILIES)
def test_family_is_repeatable_symmetric_and_definite(case, n):
    matrix = generate_input(2, n, 0, SEED, case)
    assert matrix.shape == (2, n, n) and matrix.dtype == torch.float32 and matrix.is_contiguous()
    assert torch.equal(matrix, matrix.mT)
    assert torch.equal(matrix, generate_input(2, n, 0, SEED, case))
    assert torch.linalg.eigvalsh(matrix.double()).min() > 0


@pytest.mark.parametrize(
    ("batch", "n", "count"),
    [(1, 8, 50), (4096, 32, 16), (2, 4096, 2), (60, 1024, 1), (1, 32768, 1)],
)
def test_benchmark_inputs_fill_256_mib_with_seeds_42_apart(monkeypatch, batch, n, count):
    monkeypatch.setattr("trials.generate_input", lambda **spec: spec["seed"])
    seeds = benchmark_inputs({"batch": batch, "n": n, "cond": 2, "seed": 5})
    assert seeds == list(range(5, 5 + 42 * count, 42))


@pytest.mark.parametrize(("secret", "seed"), [(None, 10), (0, 65), (3, 101)])
def test_secret_is_mixed_into_the_seed(secret, seed):
    assert (
        CholeskyHooks(CPU).read_case("batch: 1; n: 2; cond: 2; seed: 10", secret, "test")["seed"]
        == seed
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("batch: 1; n: 2; cond: 2", "whole numbers"),
        ("batch: 1; n: x; cond: 2; seed: 1", "whole numbers"),
        ("batch: 0; n: 2; cond: 2; seed: 1", "at least 1"),
        ("batch: 1; n: 2; cond: 2; seed: 1; case: banded", "none of the cases"),
        ("batch: 1; n: 2; cond: 2; seed: 1; size: 3", "unknown keys: size"),
    ],
)
def test_bad_spec_names_the_cause(line, cause):
    with pytest.raises(ValueError, match=cause):
        CholeskyHooks(CPU).read_case(line, None, "test")
