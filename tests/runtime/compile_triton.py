"""Compiles the bundled Triton kernels for one capability, and prints their shared memory."""

import sys

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import submission as s

capability = int(sys.argv[1])
TYPES = dict.fromkeys(["data", "factor", "unscale"], "*fp32")
TYPES["halves"] = f"tensordesc<fp16[{s.UPDATE_TILE}, {s.UPDATE_DEPTH}]>"
CONSTANTS = {
    "ROWS": s.BLOCKED_ROWS,
    "COLUMNS": s.BLOCKED_ROWS,
    "STEP": s.BLOCKED_STEP,
    "TILE": s.UPDATE_TILE,
    "DEPTH": s.UPDATE_DEPTH,
}
OPTIONS = {"_update_panel_tile": {"num_warps": 8, "num_stages": s.update_stages(capability // 10)}}

for name, kernel in vars(s).items():
    if isinstance(kernel, triton.JITFunction):
        constants = {arg: CONSTANTS[arg] for arg in kernel.arg_names if arg in CONSTANTS}
        signature = {
            arg: "constexpr" if arg in constants else TYPES.get(arg, "i32")
            for arg in kernel.arg_names
        }
        source, target = ASTSource(kernel, signature, constants), GPUTarget("cuda", capability, 32)
        print(triton.compile(source, target, OPTIONS.get(name)).metadata.shared)
