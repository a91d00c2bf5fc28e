"""`custom_kernel` as a caller sees it."""

import pytest
import torch
from torch.autograd import forward_ad

from tests.matrices import assert_is_factor, board_input
from tests.runtime.served import assert_routes_are_served

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture
def cholesky(submission, device, monkeypatch):
    """`custom_kernel`, with torch's own Cholesky out of its reach."""
    if device == "cuda":
        assert_routes_are_served(submission)

    def call(data):
        with monkeypatch.context() as patch:
            patch.delattr(torch.linalg, "cholesky")
            patch.delattr(torch.linalg, "cholesky_ex")
            return submission.custom_kernel(data)

    return call


VIEWS = {
    "single": lambda a: a[0],
    "two leading dimensions": lambda a: a.view(2, 2, 20, 20),
    "transposed": lambda a: a.mT,
    "every other": lambda a: a[::2],
    "corner": lambda a: a[:, :7, :7],
    "expanded": lambda a: a[:1].expand(3, 20, 20),
    "lazily negated": lambda a: torch._neg_view(-a),
}


@pytest.mark.parametrize("view", VIEWS)
def test_views(cholesky, view):
    matrices = VIEWS[view](board_input(4, 20))
    assert_is_factor(matrices, cholesky(matrices))


@pytest.mark.slow
def test_a_plan_serves_only_tensors_like_its_own(cholesky, monkeypatch):
    """Each differs from the call before it in one respect."""
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)  # Only those take the shortcut.
    matrices = board_input(2, 8)
    for other in (4 * matrices, matrices.triu().mT, torch._neg_view(-matrices), matrices[:1]):
        cholesky(matrices)
        assert_is_factor(other.tril() + other.tril(-1).mT, cholesky(other))
    assert cholesky(matrices).grad_fn is None
    assert cholesky(matrices.clone().requires_grad_()).grad_fn
    with forward_ad.dual_level():
        assert forward_ad.unpack_dual(cholesky(forward_ad.make_dual(matrices, matrices)))[1].any()
    assert_is_factor(matrices, torch.vmap(cholesky)(matrices.expand(2, 2, 8, 8).contiguous())[1])
    with pytest.raises(TypeError):
        cholesky(matrices.int())


def test_a_transposed_view_is_read_by_its_own_lower_triangle(cholesky):
    matrices = board_input(1, 20)
    assert torch.equal(cholesky(matrices.triu().mT), cholesky(matrices))


@pytest.mark.parametrize("shape", [(0, 5, 5), (3, 0, 0), (0, 0), (2, 0, 4, 4)])
def test_empty(cholesky, device, shape):
    assert cholesky(torch.empty(shape, device=device)).shape == shape


@pytest.mark.parametrize("shape", [(), (4,), (2, 3), (2, 3, 4)])
def test_not_square(cholesky, device, shape):
    with pytest.raises(ValueError, match="square"):
        cholesky(torch.ones(shape, device=device))


@pytest.mark.parametrize("dtype", [torch.int32, torch.bool, torch.float16])
def test_unusable_dtype(cholesky, device, dtype):
    with pytest.raises(TypeError, match=str(dtype)):
        cholesky(torch.ones(1, 2, 2, dtype=dtype, device=device))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex64])
def test_other_dtypes_go_to_torch(submission, dtype):
    matrices = board_input(2, 6).to(dtype)
    matrices[0, 3, 3] = -1
    factors = submission.custom_kernel(matrices)
    assert factors[0].diagonal().isnan().any()
    assert torch.equal(factors[1], torch.linalg.cholesky_ex(matrices).L[1])


@pytest.mark.parametrize("view", ["single", "two leading dimensions", "transposed"])
def test_gradient_matches_torch(cholesky, device, view):
    matrices = VIEWS[view](board_input(4, 20) + torch.eye(20, device=device))
    ours, theirs = matrices.clone().requires_grad_(), matrices.double().requires_grad_()
    weights = torch.arange(matrices.numel()).sin().view(matrices.shape).to(device)
    cholesky(ours).backward(weights)
    torch.linalg.cholesky(theirs).backward(weights.double())
    torch.testing.assert_close(ours.grad, theirs.grad.float(), rtol=1e-4, atol=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "n"), [(132, 512), (2, 1024)])
def test_a_large_gradient_has_the_accuracy_of_fp32(cholesky, batch, n):
    ours = (board_input(batch, n) + torch.eye(n, device="cuda")).requires_grad_()
    theirs, weights = ours.detach().double().requires_grad_(), torch.rand_like(ours)
    cholesky(ours).backward(weights)
    torch.linalg.cholesky(theirs).backward(weights.double())
    assert (ours.grad - theirs.grad).norm() < 5e-6 * theirs.grad.norm()  # Rounding gives 1e-4.


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("batch", "n"), [(524288, 3), (3, 257), (2, 1000), (1, 5001), (70, 700), (2, 12301)]
)
def test_routes_between_the_ranked_shapes(cholesky, batch, n):
    matrices = board_input(batch, n)
    assert_is_factor(matrices, cholesky(matrices), fast=n >= 512)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [4096, 16384])
def test_large_low_rank(cholesky, n):
    matrices = board_input(1, n, "lowrank", cond=4)
    assert_is_factor(matrices, cholesky(matrices))
