"""Builds the MLIR of functions that hold a single op."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tensorcore._ir import Geometry, ShapedType

_Size = TypeVar("_Size")


class Matrix(ShapedType):
    """The type of a row-major matrix: a memref if it has a `stride`, else a tensor."""

    def __init__(
        self, rows: int | None, columns: int, dtype: str, stride: int | None = None
    ) -> None:
        strides = None if stride is None else (stride, 1)
        super().__init__((rows, columns), dtype, strides)


@dataclass(frozen=True)
class Fusion:
    """What is fused into an op: the clauses after `outs`, and the values they use."""

    clauses: Sequence[str] = ()
    # Lines that precede the op.
    constants: Sequence[str] = ()
    # The names and types of further arguments, which precede the result.
    arguments: Mapping[str, object] = field(default_factory=dict)
    # Further attributes of the op, such as its precision.
    attributes: Sequence[str] = ()


def stored_shapes(
    m: _Size, n: _Size, k: _Size, layout: str
) -> list[tuple[_Size, _Size]]:
    """Returns the shapes of A, B and C. `layout` has N or T for each of A and B."""
    a = (k, m) if layout[0] == "T" else (m, k)
    b = (n, k) if layout[1] == "T" else (k, n)
    return [a, b, (m, n)]


def metadata_shape(rows: int, k: int) -> tuple[int, int, int]:
    """Returns the shape of the sparsity metadata of a 2:4 matrix."""
    return -(-k // 64), -(-rows // 16), 32


def _empty_result(
    a: ShapedType, b: ShapedType, c: ShapedType, layout: str
) -> list[str]:
    """Returns lines that define %c, with dynamic sizes taken from the operands."""
    lines, sizes = [], []
    for dim in range(-len(c.shape), 0):
        if c.shape[dim] is not None:
            continue
        if dim == -1:
            name, operand, origin = "b", b, -2 if layout[1] == "T" else -1
        elif dim == -2:
            name, operand, origin = "a", a, -1 if layout[0] == "T" else -2
        elif len(a.shape) >= -dim and a.shape[dim] is None:
            name, operand, origin = "a", a, dim
        else:
            name, operand, origin = "b", b, dim
        sizes.append(f"%size{-dim}")
        lines += [
            f"%dim{-dim} = arith.constant {len(operand.shape) + origin} : index",
            f"{sizes[-1]} = tensor.dim %{name}, %dim{-dim} : {operand}",
        ]
    return [*lines, f"%c = tensor.empty({', '.join(sizes)}) : {c}"]


def _function(
    name: str,
    attributes: list[str],
    inputs: Mapping[str, ShapedType],
    c: ShapedType,
    schedule: str,
    fusion: Fusion,
    empty_result: list[str],
) -> str:
    """Returns a function of one op. `empty_result` defines %c, if that is a tensor."""
    attributes = [*attributes, *fusion.attributes]
    if schedule:
        attributes.append(f"schedule = #tensorcore.schedule<{schedule}>")
    op = "\n    ".join(
        [
            f"tensorcore.{name} {{{', '.join(attributes)}}}",
            f"ins({', '.join(inputs)} : {', '.join(map(str, inputs.values()))})",
            f"outs(%c : {c})",
            *fusion.clauses,
        ]
    )
    arguments = {**inputs, **fusion.arguments}
    if c.strides is None:
        returned = f" -> {c}"
        lines = [*empty_result, f"%result = {op}{returned}", f"return %result : {c}"]
    else:
        arguments["%c"] = c
        returned, lines = "", [op, "return"]
    signature = ", ".join(f"{value}: {kind}" for value, kind in arguments.items())
    body = "".join(f"  {line}\n" for line in [*fusion.constants, *lines])
    return f"func.func @{name}({signature}){returned} {{\n{body}}}\n"


def gemm_source(
    a: ShapedType,
    b: ShapedType,
    c: ShapedType,
    layout: str,
    schedule: str = "",
    *,
    groups: ShapedType | None = None,
    fusion: Fusion | None = None,
) -> str:
    """Returns a function of one GEMM. `schedule` pins fields, as in "stages = 4".

    Its arguments are A, B, the group sizes, the fusion's arguments, and C if that is a
    memref.
    """
    attributes = [
        f"transpose_{name}"
        for name, letter in zip("ab", layout, strict=True)
        if letter == "T"
    ]
    inputs = {"%a": a, "%b": b} | ({"%groups": groups} if groups else {})
    name = "grouped_gemm" if groups else "gemm"
    empty = _empty_result(a, b, c, layout)
    return _function(name, attributes, inputs, c, schedule, fusion or Fusion(), empty)


def compress_source(rows: int, k: int, dtype: str, *, prune: bool = False) -> str:
    """Returns a function that compresses a matrix into 2:4 values and metadata."""
    dense, values = ShapedType((rows, k), dtype), ShapedType((rows, k // 2), dtype)
    both = f"{values}, {ShapedType(metadata_shape(rows, k), 'i32')}"
    pruning = f"""%empty = tensor.empty() : {dense}
  %pruned = tensorcore.prune ins(%a : {dense}) outs(%empty : {dense}) -> {dense}"""
    return f"""func.func @compress(%a: {dense}) -> ({both}) {{
  {pruning if prune else ""}
  %0 = tensor.empty() : {values}
  %1 = tensor.empty() : {ShapedType(metadata_shape(rows, k), "i32")}
  %values, %positions = tensorcore.compress
    ins({"%pruned" if prune else "%a"} : {dense})
    outs(%0, %1 : {both}) -> {both}
  return %values, %positions : {both}
}}
"""


def pack_source(rows: int, k: int) -> str:
    """Returns a function that packs 4-bit codes, which it takes one to a byte."""
    codes, words = ShapedType((rows, k), "i8"), ShapedType((rows, k // 8), "i32")
    return f"""func.func @pack(%codes: {codes}) -> {words} {{
  %empty = tensor.empty() : {words}
  %words = tensorcore.pack ins(%codes : {codes}) outs(%empty : {words}) -> {words}
  return %words : {words}
}}
"""


def conv_source(
    op: str,
    a: ShapedType,
    b: ShapedType,
    c: ShapedType,
    geometry: Geometry,
    schedule: str = "",
    *,
    fusion: Fusion | None = None,
) -> str:
    """Returns a function of a convolution or a gradient. A tensor C must be static."""
    attributes, inputs = [f"geometry = {geometry}"], {"%a": a, "%b": b}
    empty = [f"%c = tensor.empty() : {c}"]
    return _function(op, attributes, inputs, c, schedule, fusion or Fusion(), empty)
