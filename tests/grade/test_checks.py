import pytest
import torch
from checks import check_factors, check_separate, check_unchanged
from reference import check_implementation, generate_input, ref_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from cholkit.harness.hooks import CheckError

N = 16
UNIT = N * 2.0**-23  # For the identity, whose norm is 1.


def identity():
    return torch.eye(N).repeat(3, 1, 1)


def identity_with(row, column, value):
    factor = identity()
    factor[2, row, column] = value
    return factor


def test_residual_is_the_worst_over_matrices_and_calls():
    factors = [identity(), identity_with(5, 0, 19 * UNIT), identity_with(5, 0, 3 * UNIT)]
    assert check_factors([identity()] * 3, factors) == pytest.approx(19, rel=1e-3)


def test_upper_triangle_may_hold_roundoff():
    assert check_factors([identity()], [identity_with(0, 5, 7 * UNIT)]) == pytest.approx(7, 1e-3)


@pytest.mark.parametrize(
    ("factor", "cause"),
    [
        (None, "NoneType, not a tensor"),
        (identity()[0], "shape"),
        (identity().double(), "dtype"),
        (identity().to("meta"), "device"),
        (identity_with(3, 1, torch.nan), "NaN or Inf"),
        (identity_with(1, 3, -torch.inf), "NaN or Inf"),
        (identity_with(0, 5, 9 * UNIT), "upper triangle is 9 units"),
        (identity_with(4, 4, -1), "diagonal must be positive"),
        (identity_with(4, 4, 0), "diagonal must be positive"),
        (identity_with(5, 0, 21 * UNIT), "A is 21 units"),
        (identity_with(5, 0, 1e30), "the limit is 20"),
    ],
)
def test_one_bad_matrix_fails_with_its_cause(factor, cause):
    with pytest.raises(CheckError, match=cause):
        check_factors([identity(), identity()], [identity(), factor])


def test_each_matrix_is_judged_by_its_own_norm():
    matrix, factor = identity(), identity_with(5, 0, 30 * UNIT)
    matrix[0] *= 1024**2
    factor[0] *= 1024
    with pytest.raises(CheckError, match="30 units"):
        check_factors([matrix], [factor])


def test_check_multiplies_without_tf32_and_restores_the_setting():
    seen = set()

    class Products(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if "mm" in func.overloadpacket.__name__:
                seen.add(torch.backends.cuda.matmul.allow_tf32)
            return func(*args, **(kwargs or {}))

    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        with Products():
            check_factors([identity()], [identity()])
        assert seen == {False} and torch.backends.cuda.matmul.allow_tf32
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


def test_any_changed_bit_counts_as_a_write():
    check_unchanged([identity()], [identity()])
    with pytest.raises(CheckError, match="wrote to its input"):
        check_unchanged([identity()] * 2, [identity(), identity_with(0, 1, -0.0)])


def test_outputs_may_be_neighbours_but_not_overlap():
    pool = torch.zeros(4, N, N)
    check_separate([pool[2:].mT, pool[:2]])
    with pytest.raises(CheckError, match="share a buffer"):
        check_separate([pool[1:3].mT, torch.zeros(2, N, N), pool[:2]])


def test_reference_module_serves_submissions_that_import_it():
    matrix = generate_input(2, N, 2, 1)
    assert check_implementation(matrix, ref_kernel(matrix))[0]
    assert check_implementation(matrix, None) == (False, "the output is a NoneType, not a tensor")
