"""What a module supplies so that its op can be measured."""

import math
from collections.abc import Callable
from typing import Protocol

import torch

from tensorcore._source import DTYPES
from tensorcore.bench.workloads import Workload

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


class Contraction:
    """What the cases of all contractions share.

    `shapes` are of A, B and C as stored, and an element of C has `k` terms on average.
    """

    def __init__(
        self, workload: Workload, shapes: list[tuple[int, ...]], k: float
    ) -> None:
        self._element: str = workload["dtype"]
        if self._element not in ("f16", "bf16"):
            raise UnsupportedError(f"{workload['op']} on {self._element}")
        self._shapes = shapes
        self._dtype = getattr(torch, DTYPES[self._element])
        self.operations: int = round(2 * math.prod(shapes[2]) * k)
        # The result's rounding, and a truncation of the f32 sum every 16 of K.
        self.tolerance: float = (
            torch.finfo(self._dtype).eps + k / 16 * torch.finfo(torch.float32).eps
        )

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        return tuple(self._new(shape).normal_() for shape in self._shapes[:2])

    def new_result(self) -> torch.Tensor:
        return self._new(self._shapes[2])

    def _new(self, shape: tuple[int, ...]) -> torch.Tensor:
        return torch.empty(shape, dtype=self._dtype, device="cuda")
