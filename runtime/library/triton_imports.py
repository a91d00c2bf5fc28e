"""The Triton kernels as the one file reaches them, in place of triton_kernels.py."""

from kernels_triton.blocked import factor_blocked as factor_blocked
from kernels_triton.panel_update import update_panel as update_panel
from kernels_triton.panel_update_sm80 import update_panel_sm80 as update_panel_sm80
