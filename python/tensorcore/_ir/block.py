"""Blocks of ops, and the SSA values that they define."""

from __future__ import annotations

import math
import struct
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from tensorcore._ir.types import ShapedType, Sizes, bit_width, is_float

# The ops that `Scalar.apply` picks by type: for floats, and for signed integers.
_OVERLOADS = {
    "add": ("arith.addf", "arith.addi"),
    "sub": ("arith.subf", "arith.subi"),
    "mul": ("arith.mulf", "arith.muli"),
    "div": ("arith.divf", "arith.divsi"),
    "max": ("arith.maximumf", "arith.maxsi"),
    "min": ("arith.minimumf", "arith.minsi"),
}


def _literal(number: float, dtype: str) -> str:
    if dtype == "i1":
        return "true" if number else "false"
    if not is_float(dtype):
        return f"{int(number)} : {dtype}"
    if math.isfinite(number):
        return f"{number:.17e} : {dtype}"
    # MLIR spells Inf and NaN only by their bits. A bf16 is the upper half of an f32.
    code = {"f16": ">e", "bf16": ">f", "f32": ">f", "f64": ">d"}[dtype]
    bits = struct.pack(code, math.nan if math.isnan(number) else number)
    return f"0x{bits[: bit_width(dtype) // 8].hex()} : {dtype}"


class Block:
    """A basic block: its arguments, and its ops in order.

    MLIR does not let a region reuse a name from an enclosing one, so names include the
    nesting `depth`. A function's body has depth 0, and a region of one of its ops has
    depth 1. A block can thus be built before the function that will hold it.
    """

    def __init__(self, depth: int = 1) -> None:
        self._prefix = f"%r{depth}_" if depth else "%"
        # Maps each argument's name to its type.
        self.arguments: dict[str, object] = {}
        self.ops: list[str] = []
        self._scalars: dict[str, Scalar] = {}

    def add_argument(self, type: object) -> str:
        """Appends an argument of any type, and returns its name."""
        name = f"{self._prefix}arg{len(self.arguments)}"
        self.arguments[name] = type
        return name

    def argument(self, dtype: str) -> Scalar:
        return Scalar(self, self.add_argument(dtype), dtype)

    def append(self, op: str) -> None:
        """Appends an op that has no result."""
        self.ops.append(op)

    def define(self, op: str) -> str:
        """Appends an op that has one result, and returns the result's name."""
        name = f"{self._prefix}v{len(self.ops)}"
        self.append(f"{name} = {op}")
        return name

    def scalar(self, op: str, dtype: str) -> Scalar:
        """Appends a pure scalar op, or reuses an identical one in this block."""
        if op not in self._scalars:
            self._scalars[op] = Scalar(self, self.define(op), dtype)
        return self._scalars[op]

    def constant(self, number: float, dtype: str) -> Scalar:
        return self.scalar(f"arith.constant {_literal(number, dtype)}", dtype)

    def text(self, terminator: str, results: Sequence[Value]) -> str:
        """The indented ops, ending in a `terminator` whose operands are `results`."""
        last = f"{terminator} {operand_list(results)}" if results else terminator
        return textwrap.indent("\n".join([*self.ops, last]), "  ")

    def region(self, terminator: str, results: Sequence[Value]) -> str:
        """The text of a region that consists of this block."""
        label = ", ".join(f"{name}: {type}" for name, type in self.arguments.items())
        return f"{{\n^bb0({label}):\n{self.text(terminator, results)}\n}}"


@dataclass(frozen=True)
class Scalar:
    """A scalar value. Its methods and operators append ops to its block.

    A Python number becomes a constant of the same type. Nothing else is converted
    implicitly, so every rounding is visible as a call of `to`.
    """

    block: Block
    name: str
    dtype: str

    @property
    def type(self) -> str:
        return self.dtype

    def constant(self, number: float) -> Scalar:
        """A constant of this value's type."""
        return self.block.constant(number, self.dtype)

    def _operands(self, *others: Scalar | float, fastmath: str = "") -> str:
        values = [x if isinstance(x, Scalar) else self.constant(x) for x in others]
        flags = f" fastmath<{fastmath}>" if fastmath else ""
        return f"{', '.join(x.name for x in (self, *values))}{flags} : {self.dtype}"

    def apply(self, op: str, *others: Scalar | float, fastmath: str = "") -> Scalar:
        """Applies an op whose operands and result all have this value's type.

        `op` is a full name such as "math.exp", or one of "add", "sub", "mul", "div",
        "max" and "min", which serve both floats and signed integers.
        """
        if op in _OVERLOADS:
            op = _OVERLOADS[op][not is_float(self.dtype)]
        operands = self._operands(*others, fastmath=fastmath)
        return self.block.scalar(f"{op} {operands}", self.dtype)

    def compare(self, predicate: str, other: Scalar | float) -> Scalar:
        op = "arith.cmpf" if is_float(self.dtype) else "arith.cmpi"
        return self.block.scalar(f"{op} {predicate}, {self._operands(other)}", "i1")

    def select(self, if_true: Scalar, if_false: Scalar) -> Scalar:
        op = f"arith.select {self.name}, {if_true._operands(if_false)}"
        return self.block.scalar(op, if_true.dtype)

    def to(self, dtype: str, *, unsigned: bool = False, fastmath: str = "") -> Scalar:
        """Converts this value. An integer is signed, unless it is `unsigned` or i1."""
        if dtype == self.dtype:
            return self
        if "index" in (dtype, self.dtype):
            op = f"arith.index_cast {self._operands()} to {dtype}"
            return self.block.scalar(op, dtype)
        # No op converts between two float types of one width.
        if {dtype, self.dtype} == {"f16", "bf16"}:
            return self.to("f32").to(dtype)
        widens = bit_width(dtype) > bit_width(self.dtype)
        sign = "ui" if unsigned or self.dtype == "i1" else "si"
        op = {
            (True, True): "extf" if widens else "truncf",
            (True, False): "fptosi",
            (False, True): f"{sign}tofp",
            (False, False): f"ext{sign}" if widens else "trunci",
        }[is_float(self.dtype), is_float(dtype)]
        operands = self._operands(fastmath=fastmath)
        return self.block.scalar(f"arith.{op} {operands} to {dtype}", dtype)

    def __add__(self, other: Scalar | float) -> Scalar:
        return self.apply("add", other)

    def __sub__(self, other: Scalar | float) -> Scalar:
        return self.apply("sub", other)

    def __mul__(self, other: Scalar | float) -> Scalar:
        return self.apply("mul", other)

    def __truediv__(self, other: Scalar | float) -> Scalar:
        return self.apply("div", other)

    def __rtruediv__(self, other: float) -> Scalar:
        return self.constant(other) / self

    def __neg__(self) -> Scalar:
        return self.apply("arith.negf")


@dataclass(frozen=True)
class ShapedValue:
    """A tensor or memref value."""

    name: str
    type: ShapedType

    @property
    def shape(self) -> Sizes:
        return self.type.shape

    @property
    def dtype(self) -> str:
        return self.type.dtype


Value = Scalar | ShapedValue


def operand_list(values: Sequence[Value]) -> str:
    """Prints values with their types, as in "%a, %b : f32, f32"."""
    names = ", ".join(value.name for value in values)
    return f"{names} : {', '.join(str(value.type) for value in values)}"
