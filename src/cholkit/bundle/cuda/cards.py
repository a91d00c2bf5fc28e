"""The leaderboard's NVIDIA cards."""

import re

CAPABILITIES = {"T4": 75, "A100": 80, "L4": 89, "H100": 90, "H200": 90, "B200": 100}
CAPABILITIES["NVIDIA"] = CAPABILITIES["B200"]  # As the NVFP4 boards name it.


def capability_of(gpu: str) -> int | None:
    """A board's name for a card may end in a count or a provider, as in L4x4 or B200_Nebius."""
    return CAPABILITIES.get(re.split(r"[X_-]", gpu.upper())[0])
