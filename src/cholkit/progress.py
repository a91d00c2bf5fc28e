"""Signs of life during a long wait. Not for a leaderboard's file, which may start no thread."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

TICK_S = 10.0


@contextlib.contextmanager
def ticking(label: str) -> Iterator[None]:
    """Logs the label and the time so far on `cholkit`, at every tick until the block ends."""
    start, is_over = time.monotonic(), threading.Event()

    def tick() -> None:
        while not is_over.wait(TICK_S):
            logging.getLogger("cholkit").warning("%s: %.0f s", label, time.monotonic() - start)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        is_over.set()
        ticker.join()
