"""Whether the code that nvcc's flags ask for can run on a card."""

import re
from collections.abc import Sequence

_OPTION = re.compile(
    r"(?<!\S)--?(?P<option>gencode|generate-code|arch|gpu-architecture|code|gpu-code)"
    r"[=\s]+(?P<value>\S+)"
)
_TARGET = re.compile(r"(?P<kind>sm|compute|lto)_(?P<number>\d+)(?P<suffix>[af]?)")


def for_card(flags: Sequence[str], capability: int) -> list[str]:
    """With `-arch=native` or `all` replaced by what it would give the card."""
    open_target = r"(?<!\S)--?(arch|gpu-architecture)[=\s]+(native|all(-major)?)(?!\S)"
    joined, count = re.subn(open_target, f"-arch=sm_{capability}", " ".join(flags))
    return [joined] if count else list(flags)


def targets_of(flags: Sequence[str]) -> list[str]:
    """`sm_90` is machine code and `compute_90` is PTX."""
    options = _OPTION.findall(" ".join(flags))
    has_code = any(option in ("code", "gpu-code") for option, _ in options)
    targets = []
    for option, value in options:
        if "gen" in option:
            targets += _names(re.sub(r"arch=\w+", "", value))
        elif "code" in option:
            targets += _names(value)
        elif not has_code:  # `-arch=sm_80` alone stands for PTX too.
            targets += [*_names(value), *_names(value.replace("sm_", "compute_"))]
    return list(dict.fromkeys(targets))


def runs_on(target: str, capability: int) -> bool:
    if not (found := _TARGET.fullmatch(target)):
        return False
    number = int(found["number"])
    if found["suffix"] == "a":
        return number == capability
    is_portable = found["kind"] == "compute" and not found["suffix"]
    return number <= capability and (is_portable or number // 10 == capability // 10)


def best_target(targets: Sequence[str], capability: int) -> str | None:
    """The one that the driver would load: machine code before PTX, and then the newest."""
    fitting = [target for target in targets if runs_on(target, capability)]
    return max(
        fitting,
        key=lambda name: (name.startswith("sm"), len(name.rstrip("af")), name),
        default=None,
    )


def _names(value: str) -> list[str]:
    return [found[0] for found in _TARGET.finditer(value)]
