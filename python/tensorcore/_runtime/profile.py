"""The time of each kernel of a call."""

from dataclasses import dataclass
from typing import Any

from tensorcore import _native
from tensorcore._runtime import capi


@dataclass(frozen=True)
class KernelTime:
    """One kernel of a call, as `Function.profile` timed it."""

    __module__ = "tensorcore"

    name: str
    # "file:line:column" of the op that it serves.
    location: str
    blocks: int
    threads: int
    # The median over many calls.
    seconds: float
    # Two for each multiply-add of its product, and the bytes of its arrays.
    operations: float
    bytes: float
    # The least that either would take, at the GPU's peak rates.
    roofline_seconds: float


def profile(function: int, call: _native.Arguments) -> list[KernelTime]:
    kernels = []

    def visit(_: int, kernel: Any) -> None:
        kernels.append(KernelTime(**capi.fields(kernel.contents)))

    capi.check(
        capi.library().tcFunctionProfile(
            function, *call.expose(), capi.KernelVisitor(visit), None
        )
    )
    return kernels
