"""What the Cholesky problem declares to the workbench. It runs in the grader, so without torch."""

from pathlib import Path

from cholkit.grade.declaration import Axes, Declaration, Metric, Mode, Shape, Sweep

from .floor import H100_FLOOR
from .stress_plan import CASE_NAMES, stress_cases

UNITS = Metric("units", "units")
TRAINING = (
    Metric("frobenius", "Frobenius", ".2e"),
    Metric("upper", "upper", ".2e"),
    Metric("initial-loss", "first loss", ".6f"),
    Metric("loss", "final loss", ".6f"),
    Metric("baseline-loss", "torch's loss", ".6f"),
    Metric("median", "median", is_time=True),
)
# A pass above this is close enough to the limit of 20 that another draw could fail.
MARGIN_UNITS = 15
UNCLEAR = "unclear (n is at most 16, or the factor is exact in FP16, so no mark tells the rung)"


def _check_training_shape(shape: Shape) -> None:
    _, n = shape
    if n.bit_count() != 1:  # The features are mixed by a Hadamard transform.
        raise ValueError("validate needs the n of --shape to be a power of two")


DECLARATION = Declaration(
    board="cholesky",
    title="Batched Cholesky",
    axes=Axes(("batch", "n"), "BxN", shown=["case"], hidden=["cond", "seed"]),
    metrics=[UNITS, *TRAINING],
    columns=[UNITS],
    floor=H100_FLOOR,
    modes={
        "stress": Mode(
            "Try hard inputs.",
            cases=stress_cases,
            needs_gpu=False,
            case_names=CASE_NAMES,
            sweep=Sweep("case", "family", UNITS, "residual", MARGIN_UNITS),
        ),
        "validate": Mode(
            "Run the organisers' training loop.",
            cases="validations",
            columns=TRAINING,
            check_shape=_check_training_shape,
        ),
        "profile": Mode(
            "List the kernels of one call.",
            columns=[UNITS],
            case_names=CASE_NAMES,
            glosses={"unclear": UNCLEAR},
        ),
    },
    baseline="torch",
    quick=True,
    names_device=True,
    hooks=True,
    home=Path(__file__).resolve().parents[2],
)
