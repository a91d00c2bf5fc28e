"""Compiles the bundled Triton kernels for one capability, and prints their shared memory."""

import sys

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import submission as s
from kernels_triton.failed_minor import MINOR_STEP, _find_failed_minor

capability = int(sys.argv[1])


def compile_kernel(kernel, settings, types=()):
    types = dict.fromkeys(["data", "factor", "unscale"], "*fp32") | dict(types)
    constants = {arg: settings[arg] for arg in kernel.arg_names if arg in settings}
    options = {key: value for key, value in settings.items() if key.startswith("num_")}
    signature = {
        arg: "constexpr" if arg in constants else types.get(arg, "i32") for arg in kernel.arg_names
    }
    source, target = ASTSource(kernel, signature, constants), GPUTarget("cuda", capability, 32)
    print(triton.compile(source, target, options).metadata.shared)


for planes in (1, 2):
    settings = s.update_settings(planes, capability // 10)
    descriptors = {
        f"{side}_halves": f"tensordesc<fp16[{settings[size]}, {settings['DEPTH']}]>"
        for side, size in [("row", "ROWS"), ("column", "COLUMNS")]
    }
    compile_kernel(s._update_panel_tile, settings, descriptors)

for kernel in (s._start_panel, s._factor_corner, s._solve_below_corner):
    sizes = {"ROWS": s.BLOCKED_ROWS, "STEP": s.BLOCKED_STEP}
    compile_kernel(kernel, sizes, {"pending": "*i1", "lift": "fp32"})

compile_kernel(_find_failed_minor, {"STEP": MINOR_STEP}, {"info": "*i32"})
