"""The Triton kernels as `cholkit.linalg` reaches them: inside the package, and at their first use.

Triton is slow to import, and some systems have none. The one file has triton_imports.py instead.
"""

import importlib
from collections.abc import Callable
from typing import Any


def _at_first_use(module: str, name: str) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        kernels = importlib.import_module(f"...kernels_triton.{module}", __package__)
        return getattr(kernels, name)(*arguments, **options)

    return call


factor_blocked = _at_first_use("blocked", "factor_blocked")
update_panel = _at_first_use("panel_update", "update_panel")
update_panel_sm80 = _at_first_use("panel_update_sm80", "update_panel_sm80")
