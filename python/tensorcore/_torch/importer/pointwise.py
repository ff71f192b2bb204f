"""Translates each pointwise op to one `linalg.generic`."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor import config, inductor_prims
from torch.fx import Node, map_arg

from tensorcore._ir import Scalar, bit_width
from tensorcore._ir.types import is_float
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import CAST, DeclinedError, aten, fake_value, prims
from tensorcore._torch.graph.sizes import Size
from tensorcore._torch.importer.builder import Body, Builder
from tensorcore._torch.importer.rules import Kind, result_shape, result_type, rule
from tensorcore._torch.importer.scalars import cast, compute_type, mlir_type
from tensorcore._torch.importer.values import Tensor

# A formula takes the op's operands, already converted to the type that it computes in.
_Formula = Callable[..., Scalar]


def _op(name: str, *constants: float) -> _Formula:
    return lambda x, *others: x.apply(name, *others, *constants)


def _not(x: Scalar) -> Scalar:
    return x.apply("arith.xori", -1)


def _clamp(x: Scalar, low: Scalar | None = None, high: Scalar | None = None) -> Scalar:
    x = x if low is None else x.apply("max", low)
    return x if high is None else x.apply("min", high)


def _sign(x: Scalar) -> Scalar:
    less, greater = ("olt", "ogt") if is_float(x.dtype) else ("slt", "sgt")
    return x.compare(greater, 0).to(x.dtype) - x.compare(less, 0).to(x.dtype)


def _dividing(formula: _Formula) -> _Formula:
    """Lets an integer divisor be 0, as on a GPU, where models mask such results."""
    return lambda x, y: formula(x, y.compare("eq", 0).select(y.constant(1), y))


def _remainder(x: Scalar, y: Scalar) -> Scalar:
    """The remainder that has the sign of `y`."""
    rest = x.apply("arith.remsi", y)
    differs = rest.apply("arith.xori", y).compare("slt", 0)
    return differs.apply("arith.andi", rest.compare("ne", 0)).select(rest + y, rest)


def _floor_divide(x: Scalar, y: Scalar) -> Scalar:
    is_adjusted = _remainder(x, y).compare("ne", x.apply("arith.remsi", y))
    return x / y - is_adjusted.to(x.dtype)


_FUNCTIONS = (
    "acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfc exp exp2 expm1 "
    "floor log log10 log1p log2 rsqrt sin sinh sqrt tan tanh trunc"
)
_NUMBERS: dict[str, _Formula] = {
    "add": operator.add,
    "clamp": _clamp,
    "clamp_max": _op("min"),
    "clamp_min": _op("max"),
    "maximum": _op("max"),
    "minimum": _op("min"),
    "mul": operator.mul,
    "relu": _op("max", 0),
    "sign": _sign,
    "sub": operator.sub,
}
_BITS: dict[str, _Formula] = {
    "bitwise_and": _op("arith.andi"),
    "bitwise_not": _not,
    "bitwise_or": _op("arith.ori"),
    "bitwise_xor": _op("arith.xori"),
}
_FLOATS: dict[str, _Formula] = _NUMBERS | {
    **{name: _op(f"math.{name}") for name in _FUNCTIONS.split()},
    "abs": _op("math.absf"),
    "copysign": _op("math.copysign"),
    "div": operator.truediv,
    "fma": _op("math.fma"),
    "neg": operator.neg,
    "reciprocal": lambda x: 1 / x,
    "round": _op("math.roundeven"),
    "sigmoid": lambda x: 1 / ((-x).apply("math.exp") + 1),
}
_INTEGERS: dict[str, _Formula] = (_NUMBERS | _BITS) | {
    "abs": lambda x: x.apply("max", x.constant(0) - x),
    "fmod": _dividing(_op("arith.remsi")),
    "neg": lambda x: x.constant(0) - x,
    "remainder": _dividing(_remainder),
    **dict.fromkeys(("ceil", "floor", "round", "trunc"), lambda x: x),
}
_BOOLEANS: dict[str, _Formula] = _BITS | {
    **{name.replace("bitwise", "logical"): f for name, f in _BITS.items()},
    **dict.fromkeys(("add", "maximum"), _op("arith.ori")),
    **dict.fromkeys(("mul", "minimum"), _op("arith.andi")),
}


def _overloads(*names: str) -> list[Any]:
    packets = [getattr(aten, name) for name in names if hasattr(aten, name)]
    found = (
        getattr(packet, overload)
        for packet in packets
        for overload in ("default", "Tensor", "Scalar")
        if overload in packet.overloads()
    )
    return [op for op in found if torch.Tag.pointwise in op.tags]


def _apply(
    b: Builder,
    node: Node,
    formula: _Formula,
    arguments: Sequence[Any],
    dtype: str | None = None,
) -> Tensor:
    """Applies `formula` in the compute type of the result.

    If `dtype` is given, the operands are instead rounded to it, and then widened.
    """
    wide = compute_type(dtype or result_type(node))

    def compute(body: Body, *elements: Scalar) -> Scalar:
        rest = iter(elements)

        def convert(x: Any) -> Scalar:
            if not isinstance(x, Tensor):
                return cast(b.number(body, x, dtype or wide), wide, exact=True)
            if dtype is None:
                return cast(next(rest), wide)
            return cast(cast(next(rest), dtype, exact=True), wide, exact=True)

        result = formula(*(x if x is None else convert(x) for x in arguments))
        return cast(result, result_type(node))

    tensors = [x for x in arguments if isinstance(x, Tensor)]
    return b.map(compute, tensors, result_shape(node))


def _may_reassociate(node: Node) -> bool:
    """Whether `node` is a step of an inference batch norm that rounds to 16 bits.

    As a scale and a shift, the norm can suffer cancellation, which that rounding hides.
    """
    # A copied graph has copies of the ops too, so only their names are equal.
    norm = str(node.meta.get("original_aten"))
    is_inference = "no_training" in norm or "no_update" in norm
    if not is_inference or config.emulate_precision_casts:
        return False
    while node.target is not CAST and len(node.users) == 1:
        (node,) = node.users
        if str(node.meta.get("original_aten")) != norm:
            return False
    return node.target is CAST and fake_value(node).dtype.itemsize == 2


@rule(
    Kind.LIGHT,
    inductor_prims.fma,
    *_overloads(*(_FLOATS | _INTEGERS | _BOOLEANS)),
)
def _arithmetic(b: Builder, node: Node, *arguments: Any, **named: Any) -> Tensor:
    name, dtype = node.target.overloadpacket.__name__, result_type(node)
    table = _FLOATS if is_float(dtype) else _BOOLEANS if dtype == "i1" else _INTEGERS
    if name not in table:
        raise DeclinedError(f"the back end takes no {name} on {dtype}")
    formula = table[name]
    if name in ("add", "sub"):
        x, y, alpha = (*arguments, named.pop("alpha", 1))[:3]
        arguments = (x, y) if alpha == 1 else (x, y, alpha)
        if alpha != 1:
            return _apply(b, node, lambda x, y, by: table[name](x, y * by), arguments)
    if named:
        raise DeclinedError(f"the back end takes no {name} with {', '.join(named)}")
    if name in ("add", "sub", "mul") and _may_reassociate(node):
        formula = functools.partial(_reassociated, name)
    return _apply(b, node, formula, arguments)


def _reassociated(name: str, x: Scalar, y: Scalar) -> Scalar:
    return x.apply(name, y, fastmath="reassoc,contract")


@rule(Kind.LIGHT, aten.div.Tensor_mode, aten.div.Scalar_mode, prims.div.default)
def _divide(
    b: Builder, node: Node, x: Any, y: Any, rounding_mode: str | None = None
) -> Tensor:
    if rounding_mode and is_float(result_type(node)):
        raise DeclinedError("the back end takes no rounded division of floats")
    formula = _floor_divide if rounding_mode == "floor" else operator.truediv
    is_real = is_float(result_type(node))
    return _apply(b, node, formula if is_real else _dividing(formula), (x, y))


_POWERS: dict[float, _Formula] = {
    -2: lambda x: 1 / (x * x),
    -1: lambda x: 1 / x,
    -0.5: _op("math.rsqrt"),
    0.5: _op("math.sqrt"),
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
}


@rule(Kind.LIGHT, aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor, aten.pow.Scalar)
def _power(b: Builder, node: Node, x: Any, exponent: Any) -> Tensor:
    dtype = result_type(node)
    is_number = isinstance(exponent, int | float)
    if is_number and exponent in (_POWERS if is_float(dtype) else (2, 3)):
        return _apply(b, node, _POWERS[exponent], [x])
    if not is_float(dtype):
        raise DeclinedError("the back end takes no such power of integers")
    return _apply(b, node, _op("math.powf"), (x, exponent))


@rule(Kind.LIGHT, *_overloads("eq", "ge", "gt", "le", "lt", "ne"))
def _compare(b: Builder, node: Node, x: Any, y: Any) -> Tensor:
    name = node.target.overloadpacket.__name__
    # The operands are rounded first, as an unrounded value may compare differently.
    fakes = [
        1 if isinstance(f, torch.SymInt) else f for f in map_arg(node.args, fake_value)
    ]
    dtype = mlir_type(torch.result_type(*fakes))
    if is_float(dtype):
        name = ("u" if name == "ne" else "o") + name
    elif name not in ("eq", "ne"):
        name = ("u" if dtype == "i1" else "s") + name
    return _apply(b, node, lambda x, y: x.compare(name, y), (x, y), dtype)


@rule(Kind.LIGHT, aten.isnan.default, aten.isinf.default)
def _classify(b: Builder, node: Node, x: Tensor) -> Tensor:
    def formula(x: Scalar) -> Scalar:
        if node.target is aten.isnan.default:
            return x.compare("uno", x)
        return x.apply("math.absf").compare("oeq", math.inf)

    if not is_float(x.dtype):
        return Tensor(False, x.shape, (), "i1")
    return _apply(b, node, formula, [x], x.dtype)


@rule(Kind.LIGHT, aten.where.self)
def _where(b: Builder, node: Node, *tensors: Tensor) -> Tensor:
    dtype = result_type(node)
    # Selecting in f32 lets a rounding before it and a widening after it cancel.
    wide = compute_type(dtype) if bit_width(dtype) == 16 else dtype

    def compute(_: Body, condition: Scalar, x: Scalar, y: Scalar) -> Scalar:
        return cast(cast(condition, "i1").select(cast(x, wide), cast(y, wide)), dtype)

    return b.map(compute, tensors, result_shape(node))


@rule(Kind.LIGHT, CAST)
def _convert(b: Builder, node: Node, x: Tensor, _: object) -> Tensor:
    # A cast that the model itself asks for rounds, unless it widens.
    dtype = result_type(node)
    is_exact = not nodes.is_implicit_cast(node) and bit_width(dtype) <= 16
    return b.convert(x, dtype, exact=is_exact)


@rule(Kind.LIGHT, aten.full.default, aten.scalar_tensor.default)
def _full(b: Builder, node: Node, *arguments: Any, **_: object) -> Tensor:
    # This declines a number that the type cannot hold.
    b.scalar(arguments[-1], result_type(node))
    return Tensor(arguments[-1], result_shape(node), (), result_type(node))


@rule(Kind.LIGHT, aten.empty.memory_format)
def _empty(b: Builder, node: Node, *_: object, **__: object) -> Tensor:
    if any(user.target is not aten.index_put.default for user in node.users):
        raise DeclinedError("Inductor needs no kernel for it")
    return Tensor(0, result_shape(node), (), result_type(node))


@rule(Kind.LIGHT, prims.iota.default)
def _iota(
    b: Builder, node: Node, length: Size, *, start: Size, step: Size, **_: object
) -> Tensor:
    def compute(body: Body) -> Scalar:
        x = body.index(0).to("i64")
        x = x if step == 1 else x * b.number(body, step, "i64")
        x = x if start == 0 else x + b.number(body, start, "i64")
        return x.to(result_type(node))

    return b.map(compute, [], result_shape(node), indexed=[0])
