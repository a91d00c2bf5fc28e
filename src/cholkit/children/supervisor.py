"""Runs a command, and kills all of its descendants when it ends or when cholkit does.

This is a script, `supervisor.py DESCRIPTOR COMMAND...`, and imports nothing of cholkit. The
descriptor is a socket whose other end the kernel closes however cholkit dies. Two lines go back on
it: the errno of starting the command, and then its exit code.
"""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36


def supervise(link: socket.socket, command: list[str]) -> None:
    # A process group is not enough: ninja gives each compiler its own. So orphans come to us.
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, partial(_forward, os.getppid()))
    try:
        child = subprocess.Popen(
            command,
            close_fds=False,
            process_group=0,
            preexec_fn=partial(_prctl, PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        _report(link, error.errno)
        return
    _report(link, 0)
    threading.Thread(target=_kill_on_hangup, args=(link, child.pid), daemon=True).start()
    while (ended := os.wait())[0] != child.pid:
        pass
    child.returncode = os.waitstatus_to_exitcode(ended[1])
    _kill(-child.pid)
    while orphans := [pid for pid in _children() if _kill(pid)]:
        for pid in orphans:
            os.waitpid(pid, 0)
    _report(link, child.returncode)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def _forward(parent: int, number: int, _frame: object) -> None:
    """We must outlive the command, so a request to stop is cholkit's to act on."""
    if os.getppid() == parent:
        os.kill(parent, number)


def _report(link: socket.socket, number: int | None) -> None:
    with suppress(OSError):  # Nobody may be left to read it.
        link.sendall(f"{number}\n".encode())


def _kill_on_hangup(link: socket.socket, pid: int) -> None:
    with suppress(OSError):
        link.recv(1)
    _kill(pid)


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _children() -> list[int]:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return []
    import psutil  # Only now: few commands leave an orphan, and each would wait for the import.

    return [child.pid for child in psutil.Process().children()]


if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as to_cholkit:
        to_cholkit.set_inheritable(False)
        supervise(to_cholkit, sys.argv[2:])
