"""Compiles the Triton kernels for a capability or an AMD card, from their real launches.

It needs no GPU, and prints each one's name, shared memory and stack, in bytes.
"""

import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

# The kernels read this as they are imported.
target = sys.argv[1]
torch.version.hip = "7.0" if target.startswith("gfx") else None
torch.version.cuda = None  # So that the import builds no CUDA.

import submission  # noqa: E402
from kernels_triton.panel_update_sm80 import update_panel_sm80  # noqa: E402


def stack_of(compiled):
    if torch.version.hip:
        return re.search(r"private_segment_fixed_size: (\d+)", compiled.asm["amdgcn"])[1]
    with tempfile.NamedTemporaryFile() as file:
        file.write(compiled.asm["cubin"]), file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        return re.search(r"STACK:(\d+)", subprocess.check_output(command, text=True))[1]


def report(kernel, grid):
    def compile_only(*arguments, **options):
        compiled = kernel.run(*arguments, **options, grid=grid, warmup=True)
        print("compiled", compiled.name, compiled.metadata.shared, stack_of(compiled))

    return compile_only


def update(function, planes, n):
    data = torch.empty(1, n, n)
    halves = torch.empty(1, planes, 512, 256, dtype=torch.float16)
    function(data, data, halves, torch.empty(1, 512), 256, n)


gpu = GPUTarget("hip", target, 64) if torch.version.hip else GPUTarget("cuda", int(target), 32)
driver = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda _: 0,
    get_current_target=lambda: gpu,
)
triton.runtime.driver.set_active(driver)
triton.JITFunction.__getitem__ = report

if gpu.arch in (90, 100):
    settings = submission.update_settings
    submission.update_settings = lambda planes, _: settings(planes, gpu.arch // 10)
    for planes in (1, 2):
        update(submission.update_panel, planes, 512)
if gpu.arch in (90, 100) or torch.version.hip:
    for may_lift in (False, True):
        submission.factor_blocked(torch.empty(1, 512, 512), may_lift)
else:
    for n in (512, 511):
        update(update_panel_sm80, 2, n)
