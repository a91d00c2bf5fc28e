"""Float64 at sizes, and among work, that the emulator cannot give it."""

import pytest
import torch
from stress_inputs import PLAIN_FAMILIES, generate_stress_input

from tests.float64_errors import errors_beside_torchs, is_near_torchs
from tests.matrices import normal64
from tests.runtime.library.test_solves_on_gpu import assert_same_bits, check_replays, everything

pytestmark = pytest.mark.gpu

# Each form of the tile kernels on an H100, and the other kernels.
SHAPES = [(3000, 8), (300, 60), (300, 257), (3, 1000), (40, 1031), (1, 4100), (1, 6200)]
each_shape = pytest.mark.parametrize(("batch", "n"), SHAPES)


def definite(batch, n):
    noise = torch.randn(batch, n, n, dtype=torch.float64, device="cuda")
    return noise @ noise.mT / n + torch.eye(n, device="cuda")


def assert_near_torchs(library, matrices):
    for name, errors in errors_beside_torchs(library, matrices).items():
        assert is_near_torchs(*errors), (name, errors)


@pytest.mark.parametrize("family", PLAIN_FAMILIES)
def test_the_backward_errors_on_the_stress_families(library, family):
    """They are made in float32, so a shift of the spectrum gives them the harder conditions."""
    for n in (12, 100, 700):
        spec = {"batch": 1, "n": n, "cond": 3, "seed": n, "case": family}
        matrices = generate_stress_input(spec).double()
        matrices = (matrices + matrices.mT) / 2
        assert_near_torchs(library, matrices)
        least, largest = torch.linalg.eigvalsh(matrices)[0, [0, -1]]
        matrices.diagonal(0, 1, 2).sub_(least - 1e-14 * largest)
        assert_near_torchs(library, matrices)


@each_shape
def test_a_full_card_is_right_and_changes_no_bit(library, batch, n):
    torch.manual_seed(0)
    matrices, sides = definite(batch, n), normal64(n, 200)
    assert_near_torchs(library, matrices)
    lower = library.cholesky(matrices)
    expected = everything(library, lower, sides)
    for _ in range(5):
        assert_same_bits(everything(library, lower, sides), expected)


@each_shape
def test_a_graph_replays_them_on_its_own_stream(library, batch, n):
    check_replays(library, library.cholesky(definite(batch, n)), normal64(n, 40))


@each_shape
def test_a_nan_stays_in_its_matrix(library, batch, n):
    matrices = definite(batch, n)
    expected = library.cholesky(matrices)
    matrices[0, n // 2, 1] = torch.nan
    factor, info = library.cholesky_ex(matrices)
    assert info.tolist() == [n // 2 + 1] + [0] * (batch - 1)
    assert torch.equal(factor[1:], expected[1:])


def test_a_botorch_model_fits_to_the_same_result(library):
    botorch, gpytorch = pytest.importorskip("botorch"), pytest.importorskip("gpytorch")
    points = normal64(250, 3).sigmoid()
    values = (6 * points).sin().sum(1, keepdim=True) + 0.1 * normal64(250, 1, seed=1)

    def fitted():
        model = botorch.models.SingleTaskGP(points, values)
        botorch.fit_gpytorch_mll(gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model))
        return [*model.parameters(), model.posterior(1 - points).mean]

    expected = fitted()
    with library.installed():
        found = fitted()
    assert ("cholesky", torch.float64) in {row[:2] for row in library.report()}
    torch.testing.assert_close(found, expected, rtol=1e-6, atol=1e-6)
