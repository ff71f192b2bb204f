"""PyTorch's pointwise ops as the scalar ops of an epilogue."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from tensorcore._ir.types import DTYPES
from tensorcore._torch.graph.nodes import (
    CAST,
    FMA,
    DeclinedError,
    aten,
    is_implicit_cast,
)

_ELEMENTS = {torch.bool: "i1"} | {
    getattr(torch, name): element for element, name in DTYPES.items() if "f" in element
}
_BITS = {element: dtype.itemsize * 8 for dtype, element in _ELEMENTS.items()}


def element_of(dtype: torch.dtype) -> str:
    if dtype not in _ELEMENTS:
        raise DeclinedError(f"its type is {dtype}")
    return _ELEMENTS[dtype]


def computed_in(element: str) -> str:
    return element if element in ("i1", "f64") else "f32"


@dataclass(frozen=True)
class Value:
    name: str
    element: str


Operand = Value | float


class Body:
    """A list of scalar ops, in which none is repeated."""

    def __init__(self) -> None:
        self._values: dict[str, Value] = {}

    @property
    def lines(self) -> list[str]:
        return [f"{made.name} = {text}" for text, made in self._values.items()]

    def emit(self, text: str, element: str) -> Value:
        return self._values.setdefault(text, Value(f"%v{len(self._values)}", element))

    def _constant(self, number: float, element: str) -> Value:
        if element == "i1":
            return self.emit(f"arith.constant {str(bool(number)).lower()}", element)
        if not abs(number) <= torch.finfo(torch.float32).max and element == "f32":
            return self.cast(self._constant(number, "f64"), element)
        # MLIR spells these only by their bits.
        special = (
            "0x7FF8" if math.isnan(number) else "0x7FF0" if number > 0 else "0xFFF0"
        )
        text = f"{number:.17e}" if math.isfinite(number) else special + "0" * 12
        return self.emit(f"arith.constant {text} : {element}", element)

    def cast(self, x: Operand, element: str) -> Value:
        if not isinstance(x, Value):
            x = self._constant(x, computed_in(element))
        if x.element == element:
            return x
        if element == "i1":
            return self.compare("une", self.cast(x, computed_in(x.element)), 0)
        # PyTorch too goes through f32.
        if "f32" not in (x.element, element):
            return self.cast(self.cast(x, "f32"), element)
        if _BITS[element] == 8:
            x = self._saturate(x, element)
        op = "extf" if _BITS[element] > _BITS[x.element] else "truncf"
        op = "uitofp" if x.element == "i1" else op
        return self.emit(f"arith.{op} {x.name} : {x.element} to {element}", element)

    def _saturate(self, x: Value, element: str) -> Value:
        """Inductor's casts to fp8 do so on a GPU, as does `_scaled_mm`."""
        largest = torch.finfo(getattr(torch, DTYPES[element])).max
        capped = self.apply("arith.minimumf", x, largest)
        return self.apply("arith.maximumf", capped, -largest)

    def select(self, condition: Value, x: Value, y: Value) -> Value:
        names = ", ".join(operand.name for operand in (condition, x, y))
        return self.emit(f"arith.select {names} : {x.element}", x.element)

    def apply(self, op: str, first: Value, *others: Operand) -> Value:
        names = [self.cast(x, first.element).name for x in (first, *others)]
        return self.emit(f"{op} {', '.join(names)} : {first.element}", first.element)

    def compare(self, predicate: str, x: Value, y: Operand) -> Value:
        other = self.cast(y, x.element).name
        return self.emit(
            f"arith.cmpf {predicate}, {x.name}, {other} : {x.element}", "i1"
        )

    def scale(self, x: Value, factor: float) -> Value:
        return x if factor == 1 else self.apply("arith.mulf", x, factor)


# Takes the body and the operands, in the type that the result is computed in.
_Rule = Callable[..., Value]


def _plain(op: str) -> _Rule:
    return lambda body, *operands: body.apply(op, *operands)


def _sum(op: str) -> _Rule:
    return lambda body, x, y, alpha=1: body.apply(op, x, body.scale(y, alpha))


def _reciprocal(body: Body, x: Value) -> Value:
    return body.apply("arith.divf", body.cast(1, x.element), x)


def _sigmoid(body: Body, x: Value) -> Value:
    decay = body.apply("math.exp", body.apply("arith.negf", x))
    return _reciprocal(body, body.apply("arith.addf", decay, 1))


def _power(body: Body, x: Value, exponent: object) -> Value:
    if exponent not in (2, 3):
        raise DeclinedError(f"a power of {exponent}")
    square = body.apply("arith.mulf", x, x)
    return square if exponent == 2 else body.apply("arith.mulf", square, x)


_FUNCTIONS = ("erf", "exp", "exp2", "expm1", "log", "log1p", "rsqrt", "sqrt", "tanh")
_ARITHMETIC: dict[Any, _Rule] = {
    aten.abs.default: _plain("math.absf"),
    aten.add.Scalar: _sum("arith.addf"),
    aten.add.Tensor: _sum("arith.addf"),
    aten.clamp_max.default: _plain("arith.minimumf"),
    aten.clamp_min.default: _plain("arith.maximumf"),
    aten.div.Scalar: _plain("arith.divf"),
    aten.div.Tensor: _plain("arith.divf"),
    aten.maximum.default: _plain("arith.maximumf"),
    aten.minimum.default: _plain("arith.minimumf"),
    aten.mul.Scalar: _plain("arith.mulf"),
    aten.mul.Tensor: _plain("arith.mulf"),
    aten.neg.default: _plain("arith.negf"),
    aten.reciprocal.default: _reciprocal,
    aten.relu.default: lambda body, x: body.apply("arith.maximumf", x, 0),
    aten.sigmoid.default: _sigmoid,
    aten.sub.Scalar: _sum("arith.subf"),
    aten.sub.Tensor: _sum("arith.subf"),
    FMA: _plain("math.fma"),
} | {getattr(aten, name).default: _plain(f"math.{name}") for name in _FUNCTIONS}

_LOGIC: dict[Any, _Rule] = {
    aten.bitwise_and.Tensor: _plain("arith.andi"),
    aten.bitwise_not.default: lambda body, x: body.apply("arith.xori", x, True),
    aten.bitwise_or.Tensor: _plain("arith.ori"),
    aten.logical_and.default: _plain("arith.andi"),
    aten.logical_not.default: lambda body, x: body.apply("arith.xori", x, True),
    aten.logical_or.default: _plain("arith.ori"),
}

_COMPARISONS = {
    getattr(getattr(aten, name), overload): ("u" if name == "ne" else "o") + name
    for name in ("eq", "ge", "gt", "le", "lt", "ne")
    for overload in ("Scalar", "Tensor")
}

OPS = {
    *_ARITHMETIC,
    *_LOGIC,
    *_COMPARISONS,
    CAST,
    aten.pow.Tensor_Scalar,
    aten.where.self,
}


def compute(body: Body, node: torch.fx.Node, operands: list[Operand]) -> Value:
    """An element of `node`, which is one of `OPS`.

    Only a cast that the model spells rounds to less than f32.
    """
    element = element_of(node.meta["val"].dtype)
    wide = computed_in(element)
    if node.target is CAST:
        return body.cast(operands[0], wide if is_implicit_cast(node) else element)
    if node.target in _COMPARISONS:
        # An unrounded value might fall on the other side.
        fakes = torch.fx.map_arg(node.args, lambda operand: operand.meta["val"])
        common = element_of(torch.result_type(*fakes))
        wide = "f64" if common == "f64" else "f32"
        x, y = (body.cast(body.cast(x, common), wide) for x in operands)
        return body.compare(_COMPARISONS[node.target], x, y)
    if node.target is aten.where.self:
        return body.select(*map(body.cast, operands, ("i1", wide, wide)))
    if node.target is aten.pow.Tensor_Scalar:
        return _power(body, body.cast(operands[0], wide), operands[1])
    rule = (_LOGIC if element == "i1" else _ARITHMETIC).get(node.target)
    if rule is None:
        raise DeclinedError(f"{node.target} on {element}")
    return rule(body, *(body.cast(x, wide) for x in operands), **node.kwargs)
