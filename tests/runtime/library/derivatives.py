"""Every way of differentiating a function of one tensor, and every way of losing precision."""

import contextlib
import functools

import torch
from torch import func
from torch.autograd import forward_ad, functional
from torch.utils._python_dispatch import TorchDispatchMode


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
