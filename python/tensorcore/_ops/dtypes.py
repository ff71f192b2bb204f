"""The element types of operands, accumulators and results."""

from tensorcore._error import Error
from tensorcore._runtime.frameworks import dtype_name
from tensorcore._runtime.views import View

FLOATS = ("float16", "bfloat16", "float32", "float64")
FP8 = ("float8_e4m3fn", "float8_e5m2")
INT8 = ("int8", "uint8")


def check_operand_types(a: View, b: View) -> None:
    """An MMA takes two operands of one type, or any mix of fp8 or of 8-bit integers."""
    a.check_dtype(FLOATS + FP8 + INT8)
    if not any(a.dtype in mix and b.dtype in mix for mix in ((a.dtype,), FP8, INT8)):
        raise Error(f"{a.name} holds {a.dtype}, but {b.name} holds {b.dtype}")


def accumulator_type(a: View) -> str:
    """The MLIR type in which an MMA on the operand `a` accumulates."""
    return "i32" if a.dtype in INT8 else "f64" if a.dtype == "float64" else "f32"


def result_type(a: View, wanted: object, out: View | None, *, exact: bool) -> str:
    """The type of the result: `wanted`, that of `out`, or the default for `a`.

    `exact` says that the epilogue maps integers to integers, which allows int32.
    """
    is_integer = exact and a.dtype in INT8
    if wanted is None and not out:
        return "int32" if is_integer else a.dtype if a.dtype in FLOATS else "float32"
    dtype = out.dtype if out and wanted is None else dtype_name(wanted)
    allowed = (*FLOATS, "int32") if is_integer else FLOATS
    if dtype not in allowed:
        raise Error(f"the result cannot hold {dtype}, only {', '.join(allowed)}")
    return dtype
