"""Compiles the Triton kernels for one capability, from their real launches and with no GPU.

It prints each one's name, shared memory and stack, in bytes.
"""

import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

import submission
from kernels_triton.panel_update_sm80 import update_panel_sm80


def report(kernel, grid):
    def compile_only(*arguments, **options):
        compiled = kernel.run(*arguments, **options, grid=grid, warmup=True)
        with tempfile.NamedTemporaryFile() as file:
            file.write(compiled.asm["cubin"]), file.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
            usage = subprocess.check_output(command, text=True)
        print(compiled.name, compiled.metadata.shared, re.search(r"STACK:(\d+)", usage)[1])

    return compile_only


def update(function, planes, n):
    data = torch.empty(1, n, n)
    halves = torch.empty(1, planes, 512, 256, dtype=torch.float16)
    function(data, data, halves, torch.empty(1, 512), 256, n)


capability = int(sys.argv[1])
driver = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda _: 0,
    get_current_target=lambda: GPUTarget("cuda", capability, 32),
)
triton.runtime.driver.set_active(driver)
triton.JITFunction.__getitem__ = report

if capability in (90, 100):
    settings = submission.update_settings
    submission.update_settings = lambda planes, _: settings(planes, capability // 10)
    for planes in (1, 2):
        update(submission.update_panel, planes, 512)
    submission.factor_blocked(torch.empty(1, 512, 512), may_lift=False)
else:
    for n in (512, 511):
        update(update_panel_sm80, 2, n)
