"""The derivatives of `custom_kernel` and of the library, beside torch's in float64."""

import contextlib
import functools

import pytest
import torch
from torch import func
from torch.autograd import forward_ad, functional
from torch.utils._python_dispatch import TorchDispatchMode

from tests.matrices import well_conditioned


@pytest.fixture(params=["submission", "quick path", "library", "library, upper"])
def functions(request, device, monkeypatch):
    """Ours and torch's."""
    if request.param.startswith("library"):
        library, upper = request.getfixturevalue("library"), "upper" in request.param
        return [
            functools.partial(f, upper=upper) for f in (library.cholesky, torch.linalg.cholesky)
        ]
    custom_kernel = request.getfixturevalue("submission").custom_kernel
    if request.param == "submission":
        return lambda data: custom_kernel(data[None])[0], torch.linalg.cholesky
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)  # That path takes nothing else.
    return custom_kernel, torch.linalg.cholesky


def direction(data):
    """Not symmetric, so that torch's convention is tested too."""
    return torch.arange(data.numel(), device=data.device).float().sin().view(data.shape).to(data)


def loss_of(cholesky):
    return lambda data: (cholesky(data) ** 3 * direction(data)).sum()


def dual_tangent(function, data):
    with forward_ad.dual_level():
        result = function(forward_ad.make_dual(data, direction(data)))
        return forward_ad.unpack_dual(result).tangent


def gradient(cholesky, data):
    data = data.clone().requires_grad_()
    return torch.autograd.grad(loss_of(cholesky)(data), data, create_graph=True)[0]


def jvp_of(function):
    return lambda data: func.jvp(function, (data,), (direction(data),))[1]


FORWARD = {"vectorize": True, "strategy": "forward-mode"}
DERIVATIVES = {
    "dual": dual_tangent,
    "dual under no_grad": torch.no_grad()(dual_tangent),
    "dual of a view": lambda f, a: dual_tangent(lambda data: f(data.mT), a),
    "dual over backward": lambda f, a: dual_tangent(functools.partial(gradient, f), a),
    "jacobian, forward": lambda f, a: functional.jacobian(f, a, **FORWARD),
    "jacobian, reverse": lambda f, a: functional.jacobian(f, a, vectorize=True),
    "hessian, forward over reverse": lambda f, a: functional.hessian(
        loss_of(f), a, vectorize=True, outer_jacobian_strategy="forward-mode"
    ),
    "double backward": lambda f, a: functional.hvp(loss_of(f), a, direction(a))[1],
    "jvp": lambda f, a: jvp_of(f)(a),
    "jvp under no_grad": lambda f, a: torch.no_grad()(jvp_of(f))(a),
    "jacfwd": lambda f, a: func.jacfwd(f)(a),
    "jacrev": lambda f, a: func.jacrev(f)(a),
    "hessian": lambda f, a: func.hessian(loss_of(f))(a),
    "jacfwd of jacfwd": lambda f, a: func.jacfwd(func.jacfwd(loss_of(f)))(a),
    "grad of jvp": lambda f, a: func.grad(jvp_of(loss_of(f)))(a),
    "grad beside a constant": lambda f, a: func.grad(lambda x: (x * f(a)).sum())(a),
    "vmap": lambda f, a: func.vmap(f, in_dims=3)(torch.stack([a, 2 * a], 3)).contiguous(),
    "vmap of jvp": lambda f, a: func.vmap(jvp_of(f))(torch.stack([a, 2 * a])),
}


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


class Tf32Everywhere(TorchDispatchMode):
    """Cuts float32 operands of products and solves to TF32's bits, as a GPU is then allowed to."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.overloadpacket.__name__ in ("mm", "bmm", "linalg_solve_triangular"):
            arguments = [
                (a.view(torch.int32) & -0x2000).view(a.dtype) if a.dtype == torch.float32 else a
                for a in arguments
            ]
        return operator(*arguments, **(options or {}))


@contextlib.contextmanager
def setting(read, write, value):
    before = read()
    write(value)
    try:
        yield
        assert read() == value
    finally:
        write(before)


def matmul_setting(name, value):
    access = (functools.partial(f, torch.backends.cuda.matmul, name) for f in (getattr, setattr))
    return setting(*access, value)


def matmul_precision(value):
    return setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, value)


LOW_PRECISION = {
    "emulated TF32": lambda device: Tf32Everywhere(),
    "allow_tf32": lambda device: matmul_setting("allow_tf32", True),
    "fp32_precision": lambda device: matmul_setting("fp32_precision", "tf32"),
    "high": lambda device: matmul_precision("high"),
    "medium": lambda device: matmul_precision("medium"),
    "autocast": lambda device: torch.autocast(device, torch.bfloat16),
}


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
