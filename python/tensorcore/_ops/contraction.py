"""What the drafts of products and convolutions share: types, and the epilogue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tensorcore._error import Error
from tensorcore._ir.builder import Region, Scalar, Tensor
from tensorcore._ops.plan_builder import Draft
from tensorcore._runtime.frameworks import name_dtype
from tensorcore._runtime.views import View

FLOATS = ("float16", "bfloat16", "float32", "float64")
FP8 = ("float8_e4m3fn", "float8_e5m2")
BYTES = ("int8", "uint8")


def check_factors(a: View, b: View) -> None:
    a.require(FLOATS + FP8 + BYTES)
    if not any(a.dtype in mix and b.dtype in mix for mix in ((a.dtype,), FP8, BYTES)):
        raise Error(f"{a.name} holds {a.dtype}, but {b.name} holds {b.dtype}")


def sum_type(a: View) -> str:
    return "i32" if a.dtype in BYTES else "f64" if a.dtype == "float64" else "f32"


def result_type(a: View, wanted: object, out: View | None, *, exact: bool) -> str:
    """`exact` says that the result is an integer if the factors are."""
    integer = exact and a.dtype in BYTES
    if wanted is None and not out:
        return "int32" if integer else a.dtype if a.dtype in FLOATS else "float32"
    dtype = out.dtype if out and wanted is None else name_dtype(wanted)
    allowed = (*FLOATS, "int32") if integer else FLOATS
    if dtype not in allowed:
        raise Error(f"the result cannot hold {dtype}, only {', '.join(allowed)}")
    return dtype


@dataclass(frozen=True)
class Step:
    """A step of an epilogue. It may take an element of a second array."""

    body: Callable[..., Scalar]
    # It has the result's shape, or is a temporary that has.
    operand: View | Tensor | None = None


def epilogue(
    draft: Draft, steps: Sequence[Step], sums: str, result: Tensor
) -> Region | None:
    """Takes all steps in one type, so that the result is rounded once."""
    if not steps:
        return None
    loops = "abcde"[: len(result.shape)]
    extras: list[tuple[Tensor, Sequence[str]]] = []
    for operand in (step.operand for step in steps if step.operand):
        if isinstance(operand, Tensor):
            extras.append((operand, loops))
            continue
        dims = [dim for dim in range(operand.rank) if operand.varies(dim)]
        dynamic = dims[:1] == [0] and result.shape[0] is None
        extra = draft.argument(operand.select(dims), dynamic)
        extras.append((extra, [loops[dim] for dim in dims]))
    wide = "f64" if "f64" in (sums, result.dtype) else "f32"
    if result.dtype == "i32":
        wide = result.dtype
    elif sums == "i32":
        # A sum that the epilogue takes as an i32 wraps round.
        sums = "i64"

    def body(total: Scalar, *elements: Scalar) -> Scalar:
        value, rest = total.to(wide), iter(elements)
        for step in steps:
            value = step.body(value, *([next(rest).to(wide)] if step.operand else []))
        return value

    return Region(body, sums, loops, extras)
