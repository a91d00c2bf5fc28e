"""What all engines have in common."""

from collections.abc import Callable

import torch

# From a contiguous float32 batch of matrices to their lower factors.
Engine = Callable[[torch.Tensor], torch.Tensor]
