"""However a command dies, what it started dies too."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from cholkit.probe import Unavailable, ask

DEADLINE_S = 120  # Reached only by a failure.

# Both processes hold the pipe, so it reads as ended only when both are gone.
LINGER = """
import os, time
pipe, child = open({pipe!r}, "w"), os.getpid()
if os.fork() == 0:
    os.setsid()
    print(child, os.getpid(), file=pipe, flush=True)
time.sleep(3600)
"""


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    descriptor = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    yield descriptor
    os.close(descriptor)


def read(pipe):
    """None if the writers are alive and silent."""
    return os.read(pipe, 100) if select.select([pipe], [], [], DEADLINE_S)[0] else None


def assert_gone(pipe, processes):
    if read(pipe) != b"":
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        pytest.fail("a process lived on")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGQUIT], ids=["kill", "quit"])
@pytest.mark.parametrize("command", ["eval", "tune", "doctor", "submit"])
def test_a_killed_command_leaves_no_process(run, install, pipe, tmp_path, command, number):
    linger = LINGER.format(pipe=str(tmp_path / "pipe"))
    if command == "submit":
        install("popcorn-cli", linger)
        source = "#!POPCORN leaderboard sum\n#!POPCORN gpu L4\ncustom_kernel = abs\n"
    else:
        install("nvidia-smi", linger)
        source = linger
    Path("submission.py").write_text(source)
    arguments = [command]
    if command == "tune":
        run("init", "--board", "cholesky", "project")
        arguments += ["project", "--submission", "submission.py"]
    script = f"""if True:
        import resource, signal
        from cholkit.cli import main

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # A background job ignores it.
        main({arguments})"""
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as cholkit:
        try:
            processes = [int(word) for word in read(pipe).split()]
        finally:
            os.killpg(cholkit.pid, number)  # The whole group, as a terminal does.
    assert cholkit.returncode == -number
    assert_gone(pipe, processes)


def test_a_program_that_ends_takes_its_descendants_along(pipe, tmp_path):
    code = f"""if True:
        import os, time
        pipe = open({str(tmp_path / "pipe")!r}, "w")
        if descendant := os.fork():
            os.setpgid(descendant, descendant), print(descendant)
        else:
            time.sleep(3600)"""
    assert_gone(pipe, [int(ask(sys.executable, "-c", code))])


def test_a_child_dies_with_a_killed_supervisor():
    code = "import os, time; os.kill(os.getppid(), 9); time.sleep(100); print('alive')"
    with pytest.raises(Unavailable, match="ended with status -9"):
        ask(sys.executable, "-c", code, timeout_s=DEADLINE_S)
