"""What a module supplies so that its op can be measured."""

from collections.abc import Callable
from typing import Protocol

import torch

# Takes the inputs and then a buffer, and returns the result. It may return a
# tensor of its own where filling the buffer would cost it a copy.
Contender = Callable[..., torch.Tensor]

# For each peer, a maker of its variants. The fastest right one counts.
Peers = dict[str, Callable[[], list[Contender]]]


class UnsupportedError(Exception):
    """The compiler cannot do this workload. The message says why."""


class Case(Protocol):
    """One workload, ready to run."""

    operations: int
    # The largest `Race.error` of a right result.
    tolerance: float

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        """Fresh random inputs."""

    def new_result(self) -> torch.Tensor:
        """An uninitialised buffer for the result."""

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        """The result in float64."""

    def source(self, schedule: str = "") -> str:
        """The workload's MLIR, with the fields of `schedule` pinned."""

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        """The contender that PyTorch picks, which needs no tuning."""

    def peers(self) -> Peers:
        """Everything that may be the fastest."""
