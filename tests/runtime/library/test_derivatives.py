"""The derivatives of `custom_kernel` and of the library, beside torch's in float64."""

import contextlib
import functools

import pytest
import torch
from torch import func
from torch.autograd import forward_ad, functional

from tests.matrices import well_conditioned
from tests.runtime.library.derivatives import DERIVATIVES, FORWARD, LOW_PRECISION, direction, jvp_of


@pytest.fixture(params=["submission", "quick path", "library", "library, upper"])
def functions(request, device, monkeypatch):
    """Ours and torch's."""
    if request.param.startswith("library"):
        library, upper = request.getfixturevalue("library"), "upper" in request.param
        return [
            functools.partial(f, upper=upper) for f in (library.cholesky, torch.linalg.cholesky)
        ]
    request.getfixturevalue("compiler")
    custom_kernel = request.getfixturevalue("submission").custom_kernel
    if request.param == "submission":
        return lambda data: custom_kernel(data[None])[0], torch.linalg.cholesky
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)  # That path takes nothing else.
    return custom_kernel, torch.linalg.cholesky


@pytest.mark.parametrize("name", DERIVATIVES)
def test_derivatives_match_torch(functions, device, name):
    (ours, theirs), derive, data = functions, DERIVATIVES[name], well_conditioned(2, 3)
    expected = derive(theirs, data.double()).float()
    torch.testing.assert_close(derive(ours, data), expected, rtol=1e-4, atol=1e-5)


def test_the_tangent_of_a_square_root(functions, device):
    data = torch.tensor([[4.0]], device=device)
    assert functional.jacobian(functions[0], data, **FORWARD).item() == pytest.approx(0.25)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
def test_an_input_without_a_tangent_gets_none(functions, device, mode):
    ours, data = functions[0], well_conditioned(2, 3)
    with forward_ad.dual_level(), mode():
        factor, tangent = forward_ad.unpack_dual(ours(data))
    assert tangent is None and torch.equal(factor, ours(data))


def test_the_library_finds_a_failed_minor_under_transforms(library, device):
    data = well_conditioned(2, 3)
    data[1, 1, 1] = -1
    assert func.vmap(library.cholesky_ex)(data).info.tolist() == [0, 2]
    with pytest.raises(torch.linalg.LinAlgError, match=r"element 1.*order 2"):
        func.jacfwd(library.cholesky)(data)


@pytest.mark.parametrize("name", LOW_PRECISION)
def test_derivatives_keep_the_accuracy_of_fp32(functions, device, name):
    def derivatives(cholesky, data):
        leaf = data.clone().requires_grad_()
        return torch.autograd.grad(cholesky(leaf), leaf, direction(data))[0], jvp_of(cholesky)(data)

    (ours, theirs), data = functions, well_conditioned(1, 384 if device == "cuda" else 24)
    expected = derivatives(theirs, data.double())
    with LOW_PRECISION[name](device):
        found = derivatives(ours, data)
    for result, exact in zip(found, expected, strict=True):
        assert result.dtype == torch.float32
        assert (result - exact).norm() / exact.norm() < 5e-6  # TF32 gives over 1e-4.
