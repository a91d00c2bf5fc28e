"""The `precompile` command."""

import click

from cholkit.card import capability_of
from cholkit.errors import CholkitError


def parse_card(gpu: str) -> int:
    """The capability of H100, 90, 9.0 or sm_90."""
    digits = gpu.removeprefix("sm_").replace(".", "")
    capability = int(digits) if digits.isdecimal() else capability_of(gpu)
    if capability is None:
        raise ValueError(f"{gpu!r} is neither a card such as H100 nor a capability such as 90")
    return capability


@click.command()
@click.option(
    "--gpu",
    "capabilities",
    type=parse_card,
    metavar="CARD",
    multiple=True,
    help="A card such as H100, or a compute capability such as 90. May be repeated.  "
    "[default: the cards present, else 90 and 100]",
)
def precompile(capabilities: tuple[int, ...]) -> None:
    """Compile the CUDA kernels of cholkit.linalg ahead of time. Needs no GPU."""
    # Here, so that `cholkit --help` does not need torch.
    from cholkit import linalg
    from cholkit.loader import EXTENSION_ERRORS

    try:
        built = linalg.precompile(*capabilities)
    except (ValueError, *EXTENSION_ERRORS) as error:
        raise CholkitError(str(error)) from None
    for capability in built:
        click.echo(f"The CUDA kernels for sm_{capability} are in torch's extension cache.")
    if not built:
        click.echo(
            "Nothing was compiled: the CUDA kernels run on no card here. Name one with --gpu."
        )
