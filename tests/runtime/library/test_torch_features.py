"""`out=`, meta tensors, autocast and the compilers, called directly and through torch."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from tests.matrices import well_conditioned

both_triangles = pytest.mark.parametrize("upper", [False, True])


@pytest.fixture
def data(device):
    return well_conditioned(2, 5)


def exact(data, upper=False):
    return torch.linalg.cholesky(data.double(), upper=upper).float()


TARGETS = {
    "empty": lambda a: a.new_empty(0),
    "by rows": torch.empty_like,
    "by columns": lambda a: torch.empty_like(a).mT,
    "with gaps": lambda a: a.new_empty(2, 5, 10)[..., ::2],
    "the input": lambda a: a,
}


@both_triangles
@pytest.mark.parametrize("target", TARGETS)
def test_out(linalg, data, target, upper):
    expected, out = exact(data, upper), (TARGETS[target](data), data.new_ones(2, dtype=torch.int32))
    strides = out[0].stride()
    factor, info = linalg.cholesky_ex(data, upper=upper, out=out)
    assert factor is out[0] and info is out[1] and not info.any()
    assert target == "empty" or factor.stride() == strides
    torch.testing.assert_close(factor, expected)


def test_out_of_the_wrong_size_is_resized_with_a_warning(linalg, data):
    out = data.new_empty(3)
    with pytest.warns(UserWarning, match="resized"):
        assert linalg.cholesky(data, out=out) is out
    torch.testing.assert_close(out, exact(data))


def test_a_direct_call_refuses_an_unusable_out(library, data):
    with pytest.raises(RuntimeError, match="dtype"):
        library.cholesky(data, out=data.int())
    with pytest.raises(TypeError, match="pair"):
        library.cholesky_ex(data, out=data)
    with pytest.raises(RuntimeError, match="automatic differentiation"):
        library.cholesky(data.clone().requires_grad_(), out=data)


@both_triangles
def test_meta_and_fake_results_have_the_real_strides(linalg, data, upper):
    def described(data):
        return [(t.shape, t.stride(), t.dtype) for t in linalg.cholesky_ex(data, upper=upper)]

    real = described(data)
    assert described(data.to("meta")) == real
    with FakeTensorMode() as mode:
        assert described(mode.from_tensor(data)) == real


def test_autocast_leaves_float32_alone(linalg, data, device):
    with torch.autocast(device, torch.bfloat16):
        torch.testing.assert_close(linalg.cholesky(data), exact(data))


def test_a_direct_call_under_autocast_takes_half_precision(library, data, device):
    with torch.autocast(device, torch.bfloat16):
        torch.testing.assert_close(library.cholesky(data.bfloat16()), exact(data.bfloat16()))


def test_inference_mode(linalg, data):
    with torch.inference_mode():
        torch.testing.assert_close(linalg.cholesky(data * 1), exact(data))


def test_transforms(linalg, data):
    def derivatives(cholesky, data):
        return torch.vmap(torch.func.hessian(lambda a: cholesky(a).sin().sum()))(data[:, :2, :2])

    expected = derivatives(torch.linalg.cholesky, data.double()).float()
    torch.testing.assert_close(derivatives(linalg.cholesky, data), expected)


@pytest.fixture
def compile_whole():
    yield lambda function, **options: torch.compile(function, fullgraph=True, **options)
    torch.compiler.reset()


@pytest.mark.slow
def test_inductor_compiles_both_passes(compiler, linalg, data, compile_whole):
    def loss(data):
        return linalg.cholesky(data).sum() + linalg.cholesky_ex(data, upper=True).L[0, 0, 1]

    def value_and_gradient(function, data):
        value = function(data.requires_grad_())
        return value.float(), torch.autograd.grad(value, data)[0].float()

    compiled = compile_whole(loss)
    expected = value_and_gradient(loss, data.double())
    torch.testing.assert_close(value_and_gradient(compiled, data), expected)
    if linalg is not torch.linalg:  # Torch 2.11 drops its own check from a compiled graph.
        with pytest.raises(torch.linalg.LinAlgError, match="order 1"):
            compiled(-data)


def test_a_compiled_vmap_still_checks(library, data, compile_whole):
    compiled = compile_whole(torch.vmap(library.cholesky), backend="aot_eager")
    torch.testing.assert_close(compiled(data), exact(data))
    with pytest.raises(torch.linalg.LinAlgError, match="order 1"):
        compiled(-data)


@pytest.mark.slow
def test_dynamic_shapes_and_out_compile(linalg, data, compile_whole):
    def factor(data):
        out = torch.empty_like(data), data.new_empty(len(data), dtype=torch.int32)
        linalg.cholesky_ex(data, out=out)
        return out[0]

    compiled = compile_whole(factor, backend="aot_eager", dynamic=True)
    for each in (data, data.repeat(2, 1, 1)[:3, :4, :4].contiguous()):
        torch.testing.assert_close(compiled(each), exact(each))


@pytest.mark.gpu
@pytest.mark.parametrize("n", [5, 400])
def test_inductor_with_cuda_graphs(compiler, linalg, device, compile_whole, n):
    data = well_conditioned(2, n)
    compiled = compile_whole(lambda a: 2 * linalg.cholesky_ex(a).L, mode="reduce-overhead")
    for scale in range(1, 5):
        torch.testing.assert_close(compiled(scale * data), 2 * exact(scale * data))
