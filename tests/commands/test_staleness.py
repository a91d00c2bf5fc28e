"""`eval` and `tune` never use a stale file in silence."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from cholkit.bundle.build import bundle
from cholkit.cli import main
from cholkit.errors import CholkitError

BUILT, KERNEL = Path("submission.py"), Path("kernels_cu/api.cu")
# The real entry takes seconds to bundle. The flag makes the tune profile another file.
ENTRY = """
from runtime.embedded import CUDA_SOURCE, WITH_REPLAY

if WITH_REPLAY:
    replays = []


def custom_kernel(data):
    return CUDA_SOURCE
"""


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    CliRunner().invoke(main, ["init", "--board", "cholesky", str(folder)], catch_exceptions=False)
    (folder / "runtime/leaderboard.py").write_text(ENTRY)
    (folder / KERNEL).write_text("__global__ void kernel() {}\n")
    (folder / BUILT).write_bytes(bundle(folder))
    return folder


@pytest.fixture(params=["eval", "tune"])
def use(request, run, built_project, monkeypatch):
    """Runs the command in a built project. `used` is the file that it would have measured."""
    shutil.copytree(built_project, ".", dirs_exist_ok=True)
    staged = []

    def stage(problem, submission, folder):
        staged.append(submission.read_bytes())
        raise CholkitError("far enough")

    def use(*arguments):
        result = run(request.param, *arguments)
        result.used = staged.pop() if staged else None
        return result

    # Given the bundler, `tune` times its own profile of the same sources.
    use.expected = BUILT.read_bytes if request.param == "eval" else lambda: bundle(Path(), "tune")
    monkeypatch.setattr("cholkit.grade.problem.Problem.stage", stage)
    return use


def append(path, text):
    path.write_text(path.read_text() + text)


def test_a_current_file_is_left_alone_even_with_crlf(use):
    BUILT.write_bytes(current := BUILT.read_bytes().replace(b"\n", b"\r\n"))
    result = use()
    assert BUILT.read_bytes() == current and "stale" not in result.stderr
    assert result.used == use.expected()


def test_a_stale_file_is_rebuilt_first(use):
    append(KERNEL, "// a change\n")
    result = use()
    assert b"// a change" in result.used and result.used == use.expected()
    assert b"// a change" in BUILT.read_bytes()
    assert "was stale, and has been rebuilt" in result.stderr


@pytest.mark.parametrize("how", ["named", "written by hand", "edited"])
def test_a_file_that_is_the_users_is_kept_with_a_warning(use, how):
    append(KERNEL, "// a change\n")
    if how == "written by hand":
        BUILT.write_text("mine = 1\n")
    if how == "edited":
        BUILT.write_text(BUILT.read_text().replace("return CUDA_SOURCE", "return data"))
    before = BUILT.read_bytes()
    result = use("--submission", str(BUILT)) if how == "named" else use()
    assert result.used == before == BUILT.read_bytes()
    assert (
        "warning: " in result.stderr
        and ("is stale" if how == "named" else "by hand") in result.stderr
    )


def test_sources_that_do_not_build_stop_the_run_unless_the_file_is_named(use):
    append(KERNEL, '#include "absent.cuh"\n')
    refused, named = use(), use("--submission", str(BUILT))
    assert (refused.exit_code, refused.used, named.used) == (1, None, BUILT.read_bytes())
    assert all("absent.cuh" in result.stderr for result in (refused, named))
