"""A board that doubles a matrix, with a GPU of its own: a card and a clock that kernels advance."""

from types import SimpleNamespace

import torch

from cholkit.harness import devices

clock = SimpleNamespace(seconds=0.0)


class Event(devices.HostEvent):
    def record(self):
        self.seconds = clock.seconds


devices.find_device = lambda: devices.Device("Toy", True, lambda: None, lambda: None, Event)
torch.cuda.get_device_properties = lambda index: SimpleNamespace(
    name="Toy", major=9, minor=0, shared_memory_per_block_optin=1000
)
torch.cuda.is_available, torch.cuda.current_device = lambda: True, lambda: 0


def generate_input(rows, width, seed):
    return torch.randn(rows, width, generator=torch.Generator().manual_seed(seed))


def ref_kernel(data, milliseconds=9):
    clock.seconds += milliseconds / 1e3
    return 2 * data


def check_implementation(data, output):
    return torch.equal(output, 2 * data), "not twice the input"
