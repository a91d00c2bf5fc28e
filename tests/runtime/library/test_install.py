"""`install`, `uninstall` and `installed`, and what torch's functions do under them."""

import threading
import warnings

import pytest
import torch

from tests.matrices import well_conditioned


@pytest.fixture
def data(device):
    return well_conditioned(2, 5)


@pytest.fixture
def is_ours(library, served, data):
    def is_ours():
        served.clear()
        torch.linalg.cholesky(data)
        return bool(served)

    yield is_ours
    library.uninstall()


def test_only_install_changes_torch_and_it_warns_of_nothing(library, is_ours):
    assert not is_ours()
    with warnings.catch_warnings(action="error"):
        library.install()
        library.install()
    assert is_ours()
    library.uninstall()
    assert not is_ours()
    library.uninstall()


def test_a_block_restores_what_it_found(library, is_ours):
    with pytest.raises(KeyError), library.installed():
        with library.installed():
            assert is_ours()
        assert is_ours()
        raise KeyError
    assert not is_ours()
    library.install()
    with library.installed():
        pass
    assert is_ours()


def test_another_threads_block_does_not_end_ours(library, is_ours):
    with library.installed():
        thread = threading.Thread(target=library.installed()(lambda: None))
        thread.start()
        thread.join()
        assert is_ours()


def test_two_copies_share_a_process(library, is_ours, data):
    from cholkit import linalg

    with library.installed():
        with linalg.installed():
            assert not is_ours()
            assert torch.linalg.cholesky(data.double()).isfinite().all()
        assert is_ours()
    assert not is_ours()


UNSERVED = {
    "float64": lambda a: a.double(),
    "complex": lambda a: a.cfloat(),
    "empty": lambda a: a[:0],
    "of size zero": lambda a: a[:, :0, :0],
}


@pytest.mark.parametrize("kind", UNSERVED)
def test_the_rest_goes_to_torchs_kernel(library, served, data, kind):
    data = UNSERVED[kind](data)
    expected = torch.linalg.cholesky_ex(data, upper=True)
    with library.installed():
        found = torch.linalg.cholesky_ex(data, upper=True)
    torch.testing.assert_close(found, expected, rtol=0, atol=0, check_stride=True)
    assert not served


MISTAKES = {
    "indefinite": lambda a: torch.linalg.cholesky(-a),
    "indefinite, checked": lambda a: torch.linalg.cholesky_ex(-a[0], check_errors=True),
    "indefinite, into out": lambda a: torch.linalg.cholesky(-a, out=a.clone()),
    "not square": lambda a: torch.linalg.cholesky(a[:, :3]),
    "a vector": lambda a: torch.linalg.cholesky_ex(a[0, 0]),
    "integers": lambda a: torch.linalg.cholesky(a.int()),
    "the dtype of out": lambda a: torch.linalg.cholesky(a, out=a.int()),
    "the dtype of info": lambda a: torch.linalg.cholesky_ex(a, out=(a.clone(), a[:, 0, 0].long())),
    "out with a gradient": lambda a: torch.linalg.cholesky(a.clone().requires_grad_(), out=a),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_errors_are_torchs(library, data, mistake):
    with pytest.raises(RuntimeError) as theirs:
        MISTAKES[mistake](data)
    with library.installed(), pytest.raises(RuntimeError) as ours:
        MISTAKES[mistake](data)
    assert (ours.type, str(ours.value)) == (theirs.type, str(theirs.value))


def test_a_multivariate_normal(library, served, data):
    def log_density(covariance):
        mean = torch.zeros_like(covariance[..., 0])
        return torch.distributions.MultivariateNormal(mean, covariance).log_prob(mean + 1)

    with library.installed():
        torch.testing.assert_close(log_density(data), log_density(data.double()).float())
    assert served
