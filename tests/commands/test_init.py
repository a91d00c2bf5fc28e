"""`cholkit init`, and the example that it copies."""

import runpy
from pathlib import Path

import pytest
import torch

from cholkit.bundle.build import bundle
from cholkit.init.command import EXAMPLE
from cholkit.paths import builtin_project


def test_a_new_project_builds_at_once(run):
    result = run("init", "--", "-my sum")
    assert result.exit_code == 0 and "cd './-my sum'\n" in result.stdout
    assert run("build", "./-my sum").exit_code == 0
    assert (
        Path("-my sum/submission.py").read_text().startswith("#!POPCORN leaderboard vectorsum_v2")
    )


@pytest.mark.slow
def test_the_copy_of_cholesky_builds_cholkits_own_file(run):
    assert run("init", "new", "--board", "cholesky").exit_code == 0
    assert Path("new/README.md").read_text().startswith("# cholesky\n")
    assert "/submission.py\n" in Path("new/.gitignore").read_text()
    assert bundle(Path("new")) == (builtin_project() / "submission.py").read_bytes()


def test_a_link_to_nowhere_is_not_written_through(run):
    Path("README.md").symlink_to("elsewhere")
    assert "README.md would be overwritten" in run("init", ".", "--board", "cholesky").stderr
    assert not Path("elsewhere").exists()


@pytest.mark.parametrize("name", ["submission.toml", "submission.py", "README.md", "vectorsum"])
def test_a_file_in_the_way_stops_everything(run, name):
    Path(name).write_text("mine")
    result = run("init", ".")
    assert result.exit_code == 1 and name in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "mine"}


@pytest.fixture(scope="module")
def vectorsum(tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "submission.py"
    path.write_bytes(bundle(builtin_project() / EXAMPLE))
    kernel = runpy.run_path(str(path))["custom_kernel"]
    return lambda values: kernel((values, values.new_empty(1)))


@pytest.mark.parametrize("size", [0, 1, 1023, 8192, 8193, 100_000])
def test_the_example_meets_its_boards_tolerance(vectorsum, device, size):
    values = (7 * torch.randn(size, generator=torch.Generator().manual_seed(size)) - 60).to(device)
    original = values.clone()
    total = vectorsum(values)
    torch.testing.assert_close(total, original.double().sum().float(), rtol=1e-5, atol=1e-8)
    assert torch.equal(vectorsum(values), total) and torch.equal(values, original)


def test_the_example_keeps_a_total_that_nearly_cancels(vectorsum, device):
    half = 100 * torch.randn(20_000, generator=torch.Generator().manual_seed(0))
    values = torch.cat([half, torch.tensor([1e-3]), -half]).to(device)
    assert vectorsum(values).item() == pytest.approx(1e-3, rel=1e-5)


def test_what_grading_the_example_left_is_not_copied(run, monkeypatch, tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    for name in ("submission.toml", ".cholkit/history/1/record.json", "__pycache__/a.pyc"):
        (root / EXAMPLE / name).parent.mkdir(parents=True, exist_ok=True)
        (root / EXAMPLE / name).touch()
    monkeypatch.setattr("cholkit.init.command.builtin_project", lambda: root)
    assert run("init", "new").exit_code == 0
    assert [path.name for path in Path("new").iterdir()] == ["submission.toml"]
