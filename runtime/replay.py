"""The Triton engine as one CUDA graph, for shapes whose launches take longer than their work.

A graph belongs to a shape. Each call copies its input in, runs every kernel and copies the factor
out, so no result outlives its call.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import torch

from kernels_triton.blocked import factor_blocked

MEBIBYTE = 1 << 20


@dataclass(frozen=True)
class Recording:
    graph: torch.cuda.CUDAGraph
    source: torch.Tensor
    factor: torch.Tensor


def _record(data: torch.Tensor) -> Recording:
    # A buffer made in inference mode could not be written by a call outside it.
    with torch.inference_mode(False):
        graph, source = torch.cuda.CUDAGraph(), torch.empty_like(data)
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            return Recording(graph, source, factor_blocked(source))


def _footprint(size: int) -> int:
    """Bytes that a recording holds: its source, and a pool in the allocator's own granules."""
    return size + (2 * MEBIBYTE if size <= MEBIBYTE else max(size, 18 * MEBIBYTE) + 2 * MEBIBYTE)


class Replayer:
    """Keeps the latest shapes' graphs, within 64 MiB plus 1.25 times the input at hand."""

    def __init__(self) -> None:
        self._recordings: dict[torch.Size, Recording] = {}  # The least recently used is first.
        self._previous_shape: torch.Size | None = None
        self._buffers_in_use = threading.Lock()

    def __call__(self, data: torch.Tensor) -> torch.Tensor:
        with self._buffers_in_use:
            recording = self._recording_for(data)
            if recording is None:
                return factor_blocked(data)
            recording.source.copy_(data)
            recording.graph.replay()
            return recording.factor.clone()

    def _recording_for(self, data: torch.Tensor) -> Recording | None:
        room = 64 * MEBIBYTE + 1.25 * data.nbytes - _footprint(data.nbytes)
        if room < 0:
            return None
        recording = self._recordings.pop(data.shape, None)
        while sum(_footprint(kept.source.nbytes) for kept in self._recordings.values()) > room:
            del self._recordings[next(iter(self._recordings))]
        # Only a shape that comes twice in a row is recorded. Its first call compiles the kernels,
        # and a program that cycles through many shapes does not record on every call.
        if recording is None and data.shape == self._previous_shape:
            recording = _record(data)
        self._previous_shape = data.shape
        if recording is not None:
            self._recordings[data.shape] = recording
        return recording


factor_replayed = Replayer()


def replayed_engine() -> Callable[[torch.Tensor], torch.Tensor]:
    # Torch ties all recording to the GPU that recorded first, and would miss another's kernels.
    return factor_replayed if torch.cuda.device_count() == 1 else factor_blocked
