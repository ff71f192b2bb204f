"""The interface through which the harness measures a workload."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar, runtime_checkable

import torch

from tensorcore import Function
from tensorcore._ir import DTYPES, ShapedType
from tensorcore._testing.sources import Fusion
from tensorcore.bench.workloads import Workload

# An implementation takes the inputs and then a buffer, and returns the result. It may
# return a tensor of its own if filling the buffer would cost a copy, or several that
# stand for their rows, one after another.
Result: TypeAlias = torch.Tensor | tuple[torch.Tensor, ...]
Implementation = Callable[..., Result]

# Maps each peer's name to a function that makes its variants. The fastest correct
# variant counts.
Peers = dict[str, Callable[[], list[Implementation]]]

_Made = TypeVar("_Made")


class UnsupportedError(Exception):
    """The compiler or the peers cannot run this workload. The message says why."""


class Data(Protocol):
    """The inputs, the result buffer and the reference result of a benchmark."""

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        """Returns fresh random inputs."""

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        """Returns the size of `inputs`, in the form that implementations read."""

    def new_result(self) -> torch.Tensor:
        """Returns an uninitialized buffer for the result."""

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        """Computes the result in float64."""


@runtime_checkable
class Uneven(Protocol):
    """Data whose result varies in magnitude, so that each part needs its own scale."""

    def typical(self, exact: torch.Tensor) -> torch.Tensor:
        """Returns, for each element, the RMS of the part that it belongs to."""


class Case(Data, Protocol):
    """One workload, ready to run."""

    # A lower bound on the time that the arithmetic takes.
    arithmetic_us: float
    # The largest `Benchmark.error` that a correct result may have.
    tolerance: float

    def source(self, schedule: str = "") -> str:
        """Returns the workload's MLIR, with the fields of `schedule` pinned."""

    def ours(self, function: Function) -> Implementation:
        """Returns the implementation that calls `function`, compiled from `source`."""

    def vendor(self, *arrays: torch.Tensor) -> Result:
        """Runs the implementation that PyTorch picks, which needs no tuning."""

    def peers(self) -> Peers:
        """Returns every other implementation that may be the fastest."""


@dataclass(frozen=True)
class _Arithmetic:
    element: str
    result: str
    # The rate that the SXM cards sustain on random data, or else their peak.
    teraflops: float
    # The error that rounding the operands may add.
    slack: float = 0
    mode: str = "high"


# The keys are workloads' `dtype`s. An f32 GEMM takes six bf16 MMAs for each product.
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
    """Caches `make`'s result on its first tensor, so that both are freed together."""

    def cached(*tensors: torch.Tensor) -> _Made:
        made: dict[object, _Made] = vars(tensors[0]).setdefault("_made", {})
        if make not in made:
            made[make] = make(*tensors)
        return made[make]

    return cached


def inductor(compute: Callable[..., torch.Tensor]) -> list[Implementation]:
    # After a few shapes of one function, Dynamo would fall back to eager.
    torch.compiler.reset()
    compiled = torch.compile(compute, mode="max-autotune-no-cudagraphs", dynamic=False)
    return [lambda *arrays: compiled(*arrays[:-1])]


class Contraction:
    """The base class of all contractions' cases.

    `shapes` are those of A, B and C as stored. An element of C takes `k` multiply-adds
    on average.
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
            # The result is rounded once, and each k-block of 16 truncates the
            # accumulator.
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

    def ours(self, function: Function) -> Implementation:
        return function

    def _arrays(self) -> list[ShapedType]:
        return list(map(ShapedType, self._shapes, self._types))

    def _fusion(self) -> Fusion:
        return Fusion(attributes=self._precision)
