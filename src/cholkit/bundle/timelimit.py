"""A limit on work whose length the user's sources decide."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class OutOfTime(Exception):
    """The work has used up its time."""


@contextlib.contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """A signal interrupts even a regular expression. Only the main thread can be limited."""
    interruptions: list[OutOfTime] = []

    def interrupt(*_: object) -> None:
        interruptions.append(OutOfTime(f"it is still running after the limit of {seconds:g} s"))
        raise interruptions[-1]

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds, seconds)  # Again, in case it is caught.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    if interruptions:
        raise interruptions[0]
