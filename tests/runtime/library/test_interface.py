"""`cholesky` and `cholesky_ex` as a caller sees them, beside torch's."""

import pytest
import torch

from tests.matrices import well_conditioned
from tests.runtime.test_contract import VIEWS

pytestmark = pytest.mark.usefixtures("device")
both_triangles = pytest.mark.parametrize("upper", [False, True])


@pytest.fixture
def matrices(device):
    return well_conditioned(4, 20)


@both_triangles
@pytest.mark.parametrize("view", VIEWS)
def test_views_match_torch_without_calling_it(library, matrices, monkeypatch, view, upper):
    data = VIEWS[view](matrices)
    expected = torch.linalg.cholesky_ex(data, upper=upper)
    monkeypatch.delattr(torch.linalg, "cholesky_ex")
    result = library.cholesky_ex(data, upper=upper)
    assert result._fields == ("L", "info")
    torch.testing.assert_close(tuple(result), tuple(expected))


@both_triangles
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
def test_only_the_named_triangle_is_read(library, matrices, dtype, upper):
    data = matrices[0].to(dtype)
    spoiled = data + torch.full_like(data, torch.nan).triu(1)
    factor = library.cholesky(spoiled.mT if upper else spoiled, upper=upper)
    torch.testing.assert_close(factor, torch.linalg.cholesky(data, upper=upper))


@pytest.mark.parametrize("shape", [(0, 5, 5), (3, 0, 0), (0, 0), (2, 0, 4, 4), (2, 1, 1)])
def test_the_smallest_shapes(library, device, shape):
    data = torch.ones(shape, device=device)
    result = library.cholesky_ex(data, check_errors=True)
    torch.testing.assert_close(tuple(result), tuple(torch.linalg.cholesky_ex(data)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("index", [2, slice(2, 3), slice(None), None])
def test_errors_read_as_torchs(library, matrices, dtype, index):
    matrices[2, 6, 6] = matrices[3, 1, 1] = -1
    data = matrices[index].to(dtype)
    with pytest.raises(torch.linalg.LinAlgError) as theirs:
        torch.linalg.cholesky(data)
    for call in (library.cholesky, lambda data: library.cholesky_ex(data, check_errors=True)):
        with pytest.raises(torch.linalg.LinAlgError, match="minor of order 7") as ours:
            call(data)
        assert f"linalg.{ours.value}" == str(theirs.value)
    assert torch.equal(library.cholesky_ex(data).info, torch.linalg.cholesky_ex(data).info)


def test_a_zero_tensor_without_memory(library, device):
    assert library.cholesky_ex(torch._efficientzerotensor(3, 3, device=device)).info == 1


def test_unusable_inputs(library, device):
    """Each error also has the type that torch raises."""
    cases = [(ValueError, "square", torch.ones(2, 3)), (TypeError, "float16", torch.eye(2).half())]
    for kind, words, data in cases:
        with pytest.raises(RuntimeError) as theirs:
            torch.linalg.cholesky(data.to(device))
        with pytest.raises(kind, match=words) as ours:
            library.cholesky(data.to(device))
        assert isinstance(ours.value, theirs.type)


@both_triangles
def test_gradient_matches_torch(library, matrices, upper):
    ours, theirs = matrices[:2].clone().requires_grad_(), matrices[:2].double().requires_grad_()
    weights = torch.randn(ours.shape, generator=torch.Generator().manual_seed(0)).to(ours)
    factor, info = library.cholesky_ex(ours, upper=upper)
    factor.backward(weights)
    torch.linalg.cholesky(theirs, upper=upper).backward(weights.double())
    torch.testing.assert_close(ours.grad, theirs.grad.float(), rtol=1e-4, atol=1e-5)
    assert info.tolist() == [0, 0]
