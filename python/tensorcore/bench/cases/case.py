"""What a module supplies so that its op can be measured."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

import torch

from tensorcore import Function
from tensorcore._ir import DTYPES, ShapedType
from tensorcore._testing.sources import Fusion
from tensorcore.bench.workloads import Workload

# Takes the inputs and then a buffer, and returns the result. It may return a
# tensor of its own where filling the buffer would cost it a copy.
Contender = Callable[..., torch.Tensor]

# For each peer, a maker of its variants. The fastest right one counts.
Peers = dict[str, Callable[[], list[Contender]]]

_Made = TypeVar("_Made")


class UnsupportedError(Exception):
    """The compiler cannot do this workload. The message says why."""


class Data(Protocol):
    """What a race runs on."""

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        """Fresh random inputs."""

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        """Of `inputs`, in the form in which contenders read them."""

    def new_result(self) -> torch.Tensor:
        """An uninitialised buffer for the result."""

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        """The result in float64."""


@runtime_checkable
class Uneven(Protocol):
    """Data whose result has parts of different sizes, each judged by its own."""

    def typical(self, exact: torch.Tensor) -> torch.Tensor:
        """The RMS of each element's part."""


class Case(Data, Protocol):
    """One workload, ready to run."""

    # The least time that the arithmetic can take.
    arithmetic_us: float
    # The largest `Race.error` of a right result.
    tolerance: float

    def source(self, schedule: str = "") -> str:
        """The workload's MLIR, with the fields of `schedule` pinned."""

    def ours(self, function: Function) -> Contender:
        """The contender that calls the compiled `source`."""

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        """The contender that PyTorch picks, which needs no tuning."""

    def peers(self) -> Peers:
        """Everything that may be the fastest."""


@dataclass(frozen=True)
class _Arithmetic:
    element: str
    result: str
    # What the SXM cards sustain on random data, or else their peak.
    teraflops: float
    # The error that rounding the factors may add.
    slack: float = 0
    mode: str = "high"


# By a workload's `dtype`. An f32 takes six products of bf16.
_ARITHMETIC = {
    "f16": _Arithmetic("f16", "f16", 800),
    "bf16": _Arithmetic("bf16", "bf16", 800),
    "f32": _Arithmetic("f32", "f32", 800 / 6),
    "tf32": _Arithmetic("f32", "f32", 400, 2**-8, "medium"),
    "f64": _Arithmetic("f64", "f64", 67),
    "i8": _Arithmetic("i8", "i32", 1600),
    "e4m3": _Arithmetic("f8E4M3FN", "bf16", 1600),
}


def torch_type(element: str) -> torch.dtype:
    return getattr(torch, DTYPES[element])


def once(make: Callable[..., _Made]) -> Callable[..., _Made]:
    """Keeps each result with its first tensor, so that the two are freed together."""

    def cached(*tensors: torch.Tensor) -> _Made:
        made: dict[object, _Made] = vars(tensors[0]).setdefault("_made", {})
        if make not in made:
            made[make] = make(*tensors)
        return made[make]

    return cached


def inductor(compute: Callable[..., torch.Tensor]) -> list[Contender]:
    # After a few shapes of one function, Dynamo would fall back to eager.
    torch.compiler.reset()
    compiled = torch.compile(compute, mode="max-autotune-no-cudagraphs", dynamic=False)
    return [lambda *arrays: compiled(*arrays[:-1])]


class Contraction:
    """What the cases of all contractions share.

    `shapes` are of A, B and C as stored, and an element of C has `k` terms on average.
    """

    def __init__(
        self, workload: Workload, shapes: list[tuple[int, ...]], k: float
    ) -> None:
        self._dtype: str = workload["dtype"]
        if self._dtype not in _ARITHMETIC:
            raise UnsupportedError(f"{workload['op']} on {self._dtype}")
        kind = _ARITHMETIC[self._dtype]
        self._shapes, self._types = shapes, (kind.element, kind.element, kind.result)
        self._precision = [f"precision = #tensorcore.precision<{kind.mode}>"]
        self.arithmetic_us = 2 * math.prod(shapes[2]) * k / kind.teraflops / 1e6
        self.tolerance: float = 0
        if kind.result != "i32":
            # The result's rounding, and a truncation of the sum every 16 of K.
            summed = torch.finfo(torch_type("f64" if kind.result == "f64" else "f32"))
            rounded = torch.finfo(torch_type(kind.result))
            self.tolerance = kind.slack + rounded.eps + k / 16 * summed.eps

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        dtype = torch_type(self._types[0])
        wide = dtype if dtype.itemsize > 1 else torch.float32
        return tuple(
            torch.randint(-128, 128, shape, dtype=dtype, device="cuda")
            if dtype == torch.int8
            else torch.randn(shape, dtype=wide, device="cuda").to(dtype)
            for shape in self._shapes[:2]
        )

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        return sum(int(tensor.nbytes) for tensor in inputs)

    def new_result(self) -> torch.Tensor:
        dtype = torch_type(self._types[2])
        return torch.empty(self._shapes[2], dtype=dtype, device="cuda")

    def ours(self, function: Function) -> Contender:
        return function

    def _arrays(self) -> list[ShapedType]:
        return list(map(ShapedType, self._shapes, self._types))

    def _fusion(self) -> Fusion:
        return Fusion(attributes=self._precision)
