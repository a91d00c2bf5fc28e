"""The workbench's devices, under the name by which the problem's flat files import them."""

from cholkit.grade.harness.devices import CPU, Device, HostEvent, find_device

__all__ = ["CPU", "Device", "HostEvent", "find_device"]
