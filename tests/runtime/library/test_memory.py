"""Kernels write straight into `out`, and torch serves a call whose workspace does not fit."""

import contextlib
import itertools
import weakref

import pytest
import torch

from tests.matrices import factor_of, normal, well_conditioned, with_nan_outside

ORDERS = {"by rows": lambda a: a.contiguous(), "by columns": lambda a: a.mT.contiguous().mT}
each_order = pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
both_ways = pytest.mark.parametrize("through_torch", [False, True])


@pytest.fixture
def copies(monkeypatch):
    """The number of entries in each copy that Python asks for."""
    sizes = []
    for name in ("copy_", "contiguous"):

        def counting(tensor, *others, method=getattr(torch.Tensor, name)):  # noqa: B008
            sizes.append(tensor.numel())
            return method(tensor, *others)

        monkeypatch.setattr(torch.Tensor, name, counting)
    return sizes


def stored(matrices, upper):
    return with_nan_outside(matrices).mT if upper else with_nan_outside(matrices)


@pytest.mark.parametrize(
    ("engine", "n"), [("resident", 40), ("dataflow", 261), ("dataflow", 264), ("wide", 140)]
)
@pytest.mark.parametrize("upper", [False, True])
@each_order
@pytest.mark.slow
def test_a_factor_has_the_same_bits_wherever_it_goes(route_to, copies, engine, n, upper, order):
    library, matrices = route_to(engine), well_conditioned(2, n)
    matrices[0, [3, n - 2], [3, n - 2]] = torch.inf
    matrices[1, n - 1, n - 1] = -1
    expected = library.cholesky_ex(with_nan_outside(matrices))
    data = order(stored(matrices, upper))
    for out in [*(each(torch.full_like(data, 7)) for each in ORDERS.values()), data]:
        copies.clear()
        factor, info = library.cholesky_ex(data, upper=upper, out=(out, expected.info + 1))
        assert factor is out and info.tolist() == [0, n]
        assert (data.numel() in copies) == (out is data and engine == "resident")
        bits = {} if out is data and engine == "wide" else {"rtol": 0, "atol": 0}
        lower = factor.mT if upper else factor
        torch.testing.assert_close(lower[0], expected.L[0], **bits)
        torch.testing.assert_close(lower[1, :-1], expected.L[1, :-1], **bits)


@each_order
def test_torchs_function_factors_in_place(route_to, copies, order):
    library, data = route_to("dataflow"), order(well_conditioned(2, 140))
    expected = library.cholesky(data)
    copies.clear()
    with library.installed():
        assert torch.linalg.cholesky(data, out=data) is data
    assert torch.equal(data, expected) and data.numel() not in copies


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("routed", ["dataflow", "wide"], indirect=True)
def test_an_input_with_gaps_is_gathered_in_the_factor(routed, upper):
    matrices = well_conditioned(1, 140)
    data = stored(matrices, upper).repeat_interleave(2, -1)[..., ::2]
    with routed.installed():
        for factor in (f.cholesky(data, upper=upper) for f in (routed, torch.linalg)):
            assert torch.equal(factor.mT if upper else factor, routed.cholesky(matrices))


@pytest.mark.parametrize("routed", ["resident", "dataflow"], indirect=True)
def test_an_out_that_overlaps_the_input_otherwise(routed):
    matrices = well_conditioned(3, 140)
    expected = routed.cholesky(matrices[:2])
    for overlapping in (lambda a: a[1:], lambda a: a[:2].mT):
        memory = matrices.clone()
        assert torch.equal(routed.cholesky(memory[:2], out=overlapping(memory)), expected)


@pytest.mark.parametrize(("n", "columns"), [(2, 3), (7, 4), (260, 3), (44, 36), (164, 36)])
@each_order
def test_a_solve_has_the_same_bits_wherever_it_goes(solving, copies, n, columns, order):
    lower = factor_of(2, n)
    for solve, sides in [
        (lambda b, **out: solving.cholesky_solve(b, lower, **out), normal(2, n, columns)),
        (
            lambda b, **out: solving.solve_triangular(lower, b, upper=False, left=False, **out),
            normal(2, columns, n),
        ),
    ]:
        expected, sides = solve(sides), order(sides)
        for out in (order(torch.empty_like(sides)), sides):
            copies.clear()
            assert solve(sides, out=out) is out and not copies
            assert torch.equal(out, expected)


@pytest.mark.parametrize("n", [7, 44])
@each_order
def test_an_out_may_be_the_triangle(solving, n, order):
    for call in (
        solving.cholesky_inverse,
        lambda lower, **out: solving.solve_triangular(lower, lower, upper=False, **out),
    ):
        lower = order(factor_of(2, n))
        expected = call(lower)
        assert torch.equal(call(lower, out=order(torch.empty_like(lower))), expected)
        assert torch.equal(call(lower, out=lower), expected)


def test_autograd_learns_that_out_has_changed(solving):
    lower, weight = factor_of(1, 5), normal(1).requires_grad_()
    for write in (solving.cholesky, solving.cholesky_inverse):
        out = torch.ones_like(lower)
        product = (out * weight).sum()
        write(lower @ lower.mT, out=out)
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            product.backward()


@pytest.fixture
def no_workspace(monkeypatch):
    """A block in which only one result fits."""

    @contextlib.contextmanager
    def no_workspace():
        results, allocate = [], torch.Tensor.new_empty_strided

        def result(*arguments):
            assert all(each() is None for each in results), "a failed attempt holds memory"
            tensor = allocate(*arguments)
            results.append(weakref.ref(tensor))
            return tensor

        def refuse(*_, **__):
            raise torch.OutOfMemoryError("full")

        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "new_zeros", refuse)
            patch.setattr(torch, "empty_like", refuse)
            patch.setattr(torch.Tensor, "new_empty_strided", result)
            yield

    return no_workspace


@both_ways
@pytest.mark.parametrize("routed", ["dataflow", "wide"], indirect=True)
def test_torch_factors_where_the_workspace_does_not_fit(routed, no_workspace, through_torch):
    cholesky = (torch.linalg if through_torch else routed).cholesky
    for upper, in_place, order in itertools.product([False, True], [False, True], ORDERS.values()):
        data = order(well_conditioned(1, 140))
        with routed.installed() if through_torch else contextlib.nullcontext():
            expected = cholesky(data, upper=upper)
            with no_workspace():
                factor = cholesky(data, upper=upper, out=data if in_place else None)
        torch.testing.assert_close(factor, expected, check_stride=not in_place)
        if through_torch:
            assert [row.reason for row in routed.report()] == [
                "",
                "our workspace did not fit in memory",
            ]
    assert routed.explain(data).engine != "torch"


@both_ways
def test_torch_inverts_where_the_workspace_does_not_fit(solving, no_workspace, through_torch):
    lower = factor_of(2, 40)
    expected = torch.cholesky_inverse(lower)
    with solving.installed() if through_torch else contextlib.nullcontext(), no_workspace():
        inverse = (torch if through_torch else solving).cholesky_inverse(lower)
    assert torch.equal(inverse, expected) and "potri" in solving.solved
