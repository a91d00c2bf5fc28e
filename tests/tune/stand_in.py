"""A submission that brings its own GPU: a card, and a clock that only its engines advance.

`tile` is fastest at size 4. CARD, and FAULTS by size, may be replaced by lines added to a copy.
"""

import os
import signal
import time
from functools import partial
from types import SimpleNamespace

import torch
import trials

from cholkit.harness import devices

CARD = {"major": 9, "minor": 0, "shared_memory_per_block_optin": 1000}
FAULTS = {}
COMPILES = True
ROUTE_TABLES = {}

clock = SimpleNamespace(seconds=0.0)


class Event(devices.HostEvent):
    def record(self):
        self.seconds = clock.seconds


def install(assign):
    device = devices.Device("Stand-in", True, lambda: None, lambda: None, Event)
    assign(devices, "find_device", lambda: device)
    assign(trials, "MAX_INPUTS", 2)
    assign(
        torch.cuda, "get_device_properties", lambda index: SimpleNamespace(name="Stand-in", **CARD)
    )


def factor(data, milliseconds):
    clock.seconds += milliseconds / 1e3
    return torch.linalg.cholesky_ex(data).L


def tile(data, size, fast):
    match FAULTS.get(size):
        case "wrong":
            return 2 * factor(data, 0.1)
        case "raises":
            raise RuntimeError("too much shared memory")
        case "no room":
            raise torch.OutOfMemoryError
        case "writes":
            data.mul_(2)
        case "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hangs":
            time.sleep(60)
        case "interrupts" if data.shape[-1] == 12 and os.environ.get("INTERRUPT"):
            os.kill(os.getppid(), signal.SIGTERM)
            time.sleep(60)
    return factor(data, 2 + abs(size - 4) - fast / 2)


def engine(device, name, settings):
    if name == "triton":
        return partial(factor, milliseconds=20 - 5 * settings.get("replay", 0))
    return partial(tile, **settings) if COMPILES and name == "tile" else None


DISPATCHER = SimpleNamespace(engine=engine)

if __name__ == "submission":
    torch.set_num_threads(1)
    install(setattr)
