"""An estimate of the least time in which an H100 can factor a batch."""

from cholkit.grade.declaration import Floor

# Measured on one H100 at 1979 MHz.
BYTES_PER_S = 3.03e12  # A large copy.
FP16_FLOPS = 780e12  # A cuBLAS product of FP16 matrices into FP32.
PIVOT_S = 25 / 1979e6  # The cycles of a reciprocal square root, a multiply and an FMA.


def h100_floor_ns(batch: int, n: int) -> float:
    """The largest of the times for the memory traffic, the arithmetic and the chain of pivots."""
    traffic = 1.5 * batch * n**2 * 4 / BYTES_PER_S  # Half of the input, and all of the output.
    arithmetic = batch * n**3 / 3 / FP16_FLOPS
    return 1e9 * max(traffic, arithmetic, n * PIVOT_S)


H100_FLOOR = Floor(
    "H100 floor",
    "The floor is the largest of the times for the memory traffic, "
    "the FP16 arithmetic and the chain of pivots, at rates measured on an H100.",
    h100_floor_ns,
)
