"""Translates PyTorch's pointwise ops to the scalar ops of an epilogue."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from tensorcore._ir import Block, Scalar
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import CAST, FMA, DeclinedError, aten, fake_value
from tensorcore._torch.graph.types import cast, compute_type, element_type, mlir_type

# A rule takes the op's operands, already converted to the compute type of its result.
_Rule = Callable[..., Scalar]


def scaled(x: Scalar, alpha: Scalar | float) -> Scalar:
    return x if alpha == 1 else x * cast(x.block, alpha, x.dtype)


def _op(name: str, *constants: float) -> _Rule:
    return lambda x, *others: x.apply(name, *others, *constants)


def _op_with_alpha(name: str) -> _Rule:
    return lambda x, y, alpha=1: x.apply(name, scaled(y, alpha))


def _power(x: Scalar, exponent: object) -> Scalar:
    if exponent not in (2, 3):
        raise DeclinedError(f"a power of {exponent}")
    return x * x if exponent == 2 else x * x * x


_FUNCTIONS = ("erf", "exp", "exp2", "expm1", "log", "log1p", "rsqrt", "sqrt", "tanh")
_ARITHMETIC: dict[Any, _Rule] = {
    aten.abs.default: _op("math.absf"),
    aten.add.Scalar: _op_with_alpha("add"),
    aten.add.Tensor: _op_with_alpha("add"),
    aten.clamp_max.default: _op("min"),
    aten.clamp_min.default: _op("max"),
    aten.div.Scalar: _op("div"),
    aten.div.Tensor: _op("div"),
    aten.maximum.default: _op("max"),
    aten.minimum.default: _op("min"),
    aten.mul.Scalar: _op("mul"),
    aten.mul.Tensor: _op("mul"),
    aten.neg.default: operator.neg,
    aten.reciprocal.default: lambda x: 1 / x,
    aten.relu.default: _op("max", 0),
    aten.sigmoid.default: lambda x: 1 / ((-x).apply("math.exp") + 1),
    aten.sub.Scalar: _op_with_alpha("sub"),
    aten.sub.Tensor: _op_with_alpha("sub"),
    FMA: _op("math.fma"),
} | {getattr(aten, name).default: _op(f"math.{name}") for name in _FUNCTIONS}

_LOGIC: dict[Any, _Rule] = {
    aten.bitwise_and.Tensor: _op("arith.andi"),
    aten.bitwise_not.default: _op("arith.xori", True),
    aten.bitwise_or.Tensor: _op("arith.ori"),
    aten.logical_and.default: _op("arith.andi"),
    aten.logical_not.default: _op("arith.xori", True),
    aten.logical_or.default: _op("arith.ori"),
}

_COMPARISONS = {
    getattr(getattr(aten, name), overload): ("u" if name == "ne" else "o") + name
    for name in ("eq", "ge", "gt", "le", "lt", "ne")
    for overload in ("Scalar", "Tensor")
}

_SPECIAL = (CAST, aten.pow.Tensor_Scalar, aten.where.self)
OPS = {*_ARITHMETIC, *_LOGIC, *_COMPARISONS, *_SPECIAL}


def compute(block: Block, node: Node, operands: list[Scalar | float]) -> Scalar:
    """Appends the ops for one element of `node`, whose target is in `OPS`.

    The result stays in the compute type, unless `node` is a cast in the model itself.
    """
    dtype = element_type(node)
    wide = compute_type(dtype)
    if node.target is CAST:
        return cast(block, operands[0], wide if nodes.is_implicit_cast(node) else dtype)
    if node.target in _COMPARISONS:
        # The operands are rounded first, as an unrounded value may compare differently.
        fakes = torch.fx.map_arg(node.args, fake_value)
        common = mlir_type(torch.result_type(*fakes))
        wide = "f64" if common == "f64" else "f32"
        x, y = (cast(block, x, common).to(wide) for x in operands)
        return x.compare(_COMPARISONS[node.target], y)
    if node.target is aten.where.self:
        condition = cast(block, operands[0], "i1")
        return condition.select(*(cast(block, x, wide) for x in operands[1:]))
    if node.target is aten.pow.Tensor_Scalar:
        return _power(cast(block, operands[0], wide), operands[1])
    rule = (_LOGIC if dtype == "i1" else _ARITHMETIC).get(node.target)
    if rule is None:
        raise DeclinedError(f"{node.target} on {dtype}")
    return rule(*(cast(block, x, wide) for x in operands), **node.kwargs)
