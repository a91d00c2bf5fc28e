"""A write that fails loses nothing, and one that succeeds keeps what the user set up."""

import errno
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cholkit.errors import CholkitError
from cholkit.files import check_output, write_output
from tests.grade.test_compare import save

EVAL = ["eval", "--submission", "empty.py", "--json"]


def cholkit(*arguments, largest_file=resource.RLIM_INFINITY, before=""):
    """The limit starts when `before` calls `limit()`, or else at once."""
    script = f"""if True:
        import resource
        from cholkit.cli import main

        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, ({largest_file},) * 2)
        {before or "limit()"}
        main({list(arguments)})"""
    return subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_fails_and_changes_nothing(*arguments, **options):
    before = contents()
    done = cholkit(*arguments, **options)
    assert done.returncode == 1 and done.stderr.endswith(": File too large\n"), done.stderr
    assert "Error: cannot write " in done.stderr
    assert contents() == before


def test_a_failed_write_keeps_the_earlier_json(run):
    Path("empty.py").touch()
    Path("run.json").write_text("earlier")
    # The staged files are larger than the results, so the limit starts after the run.
    before = (
        "from cholkit.grade import command as c; "
        "c.grade = lambda *a, grade=c.grade: (grade(*a), limit())[0]"
    )
    assert_fails_and_changes_nothing(*EVAL, "run.json", largest_file=100, before=before)


@pytest.mark.parametrize("name", ["times.png", "times.svg"])
def test_a_failed_write_keeps_the_earlier_plot(run, name):
    pytest.importorskip("matplotlib")
    Path(name).write_text("earlier")
    arguments = ["compare", save("one", {32: 5.0}), "--plot", name]
    before = "import matplotlib.figure; limit()"  # Its first import writes a list of fonts.
    assert_fails_and_changes_nothing(*arguments, largest_file=1000, before=before)


def test_a_failed_write_keeps_the_earlier_timeline(run, monkeypatch):
    from benchmarks import timeline

    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    records = torch.ones(1, 1, 1, timeline.STRIPS, len(timeline.FIELDS)).cumsum(-1)
    timeline.draw(records, Path("timeline.png"), "earlier")
    before = contents()
    assert before[Path("timeline.png")].startswith(b"\x89PNG")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(CholkitError, match=r"cannot write timeline\.png"):
        timeline.draw(records, Path("timeline.png"), "later")
    assert contents() == before


def test_a_failed_init_leaves_nothing_in_the_way_of_the_next(run):
    arguments = ["init", "--board", "cholesky", "mine"]
    assert_fails_and_changes_nothing(*arguments, largest_file=3000)
    assert run(*arguments).exit_code == 0


def test_a_link_and_the_permissions_survive(run):
    link, target = Path("latest.json"), Path("x" * 250)
    link.symlink_to(target)
    check_output(link)
    assert os.listdir() == [link.name]
    write_output(link, b"first")
    target.chmod(0o640)
    write_output(link, b"second")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"second", 0o640)


def test_a_pipe_and_a_descriptor_are_written_in_place(run):
    os.mkfifo("pipe")
    check_output(Path("pipe"))
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe, open("file", "w+") as file:
        write_output(Path("pipe"), b"one")
        write_output(Path(f"/dev/fd/{file.fileno()}"), b"two")
        assert (pipe.read(), file.read()) == ("one", "two")
