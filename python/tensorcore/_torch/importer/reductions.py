"""Translates reductions and scans."""

import math
from collections.abc import Sequence
from typing import Any

from torch.fx import Node

from tensorcore._ir import Block, Scalar, bit_width
from tensorcore._ir.types import is_float
from tensorcore._torch.graph.nodes import (
    CAST,
    DeclinedError,
    aten,
    fake_value,
    is_convolution,
    owner,
)
from tensorcore._torch.graph.sizes import hint, size_of
from tensorcore._torch.importer.builder import Body, Builder, operands
from tensorcore._torch.importer.rules import (
    Kind,
    result_shape,
    result_type,
    rule,
    used_results,
)
from tensorcore._torch.importer.scalars import cast, compute_type, mlir_type
from tensorcore._torch.importer.values import Tensor
from tensorcore._torch.importer.views import reshape

# The pipeline keeps rows of up to this length in registers or in L1. Each longer row
# has one block, which is fast if there are enough rows to fill the GPU.
_MAX_ROW, _MIN_LONG_ROWS = 16384, 256

_VARIANCES = aten.var.correction, aten.var_mean.correction

_Dims = Sequence[int] | int | None

_COMBINERS = {
    aten.amax.default: "max",
    aten.amin.default: "min",
    aten.any.default: "max",
    aten.any.dim: "max",
    aten.any.dims: "max",
    aten.max.default: "max",
    aten.min.default: "min",
    aten.prod.default: "mul",
    aten.prod.dim_int: "mul",
    aten.sum.default: "add",
    aten.sum.dim_IntList: "add",
}
_ON_BOOLEANS = {"max": "arith.ori", "min": "arith.andi"}


def _is_second_pass(node: Node) -> bool:
    """Whether `node` is part of a variance or a softmax, which reduce twice."""
    if node.target is aten.sum.dim_IntList:
        return node.args[0].target is aten.exp.default
    return node.target in (aten.amax.default, *_VARIANCES)


def _has_channels_of_contraction(node: Node, kept: Sequence[int]) -> bool:
    """Whether `node` is a statistic that a contraction's epilogue can start."""
    if fake_value(node.args[0])._has_symbolic_sizes_strides:
        return False
    source = owner(node.args[0])
    while source.target is CAST:
        source = owner(source.args[0])
    if is_convolution(source):
        # Its last argument counts the groups, and depthwise kernels reduce nothing.
        return kept == [1] and source.args[-1] == 1
    is_gemm = source.target in (aten.mm.default, aten.addmm.default)
    return is_gemm and kept == [fake_value(node.args[0]).dim() - 1]


def reduced_dims(node: Node, dims: _Dims) -> list[int]:
    """The dimensions that `node` reduces. It declines what Inductor runs faster."""
    shape = fake_value(node.args[0]).shape
    dims = [dims] if isinstance(dims, int) else dims or range(len(shape))
    sizes = {d: hint(n) for d, n in enumerate(shape) if size_of(n) != 1}
    found = sorted({dim % max(len(shape), 1) for dim in dims} & sizes.keys())
    kept = [dim for dim in sizes if dim not in found]
    is_variance = node.target in _VARIANCES
    if not _is_second_pass(node) or (
        is_variance and _has_channels_of_contraction(node, kept)
    ):
        return found
    if 0 in found and kept:
        raise DeclinedError("Inductor is faster on two passes across the batch")
    if math.prod(sizes[dim] for dim in found) > _MAX_ROW and (
        is_variance or math.prod(sizes[dim] for dim in kept) < _MIN_LONG_ROWS
    ):
        raise DeclinedError("Inductor is faster on rows that outgrow the registers")
    return found


def _neutral(op: str, dtype: str) -> float:
    if op in ("add", "mul"):
        return int(op == "mul")
    if dtype == "i1":
        return op == "min"
    if is_float(dtype):
        return math.inf if op == "min" else -math.inf
    limit: int = 2 ** (bit_width(dtype) - 1)
    return limit - 1 if op == "min" else -limit


def reduce(b: Builder, op: str, x: Tensor, dims: Sequence[int], dtype: str) -> Tensor:
    """Reduces in `dtype`. The reduced dimensions remain, with the size 1."""
    if not dims:
        return b.convert(x, dtype)
    loops = x.place(d for d in range(x.rank) if d in dims or not x.is_broadcast(d))
    kept = [dim for dim in loops if dim not in dims]
    body = Body(loops)
    term, total = cast(body.argument(x.dtype), dtype), body.argument(dtype)
    result = term.apply(_ON_BOOLEANS.get(op, op) if dtype == "i1" else op, total)
    inputs = [(b.arrange(x, loops), loops)]
    start = b.fill(_neutral(op, dtype), x.sizes(kept), dtype)
    array = b.generic(body, result, inputs, (start, kept), loops)
    return Tensor.of(
        array, [1 if d in dims else n for d, n in enumerate(x.shape)], kept
    )


def _divide(b: Builder, x: Tensor, count: Any) -> Tensor:
    return b.map(lambda body, x: x / b.number(body, count, x.dtype), [x], x.shape)


def _finish(b: Builder, x: Tensor, fake: Any) -> Tensor:
    shape = [*map(size_of, fake.shape)]
    return reshape(b, b.convert(x, mlir_type(fake.dtype)), shape)


def _terms(b: Builder, node: Node, x: Tensor) -> Tensor:
    """The operand, rounded to the result's type if that is narrower."""
    dtype = result_type(node)
    is_widened = dtype in ("f32", "f64", "i64") and is_float(dtype) == is_float(x.dtype)
    return x if is_widened else b.convert(x, dtype, exact=True)


@rule(Kind.REDUCTION, *_COMBINERS)
def _reduction(
    b: Builder, node: Node, x: Tensor, dim: _Dims = None, *_: object, **__: object
) -> Tensor:
    op, dtype = _COMBINERS[node.target], compute_type(result_type(node))
    if dtype == "i1" and op not in _ON_BOOLEANS:
        raise DeclinedError("the back end takes no sum or product in booleans")
    # For this overload alone, an empty list means no dimension.
    is_none = node.target is aten.any.dims and dim is not None and not dim
    dims = [] if is_none else reduced_dims(node, dim)
    return _finish(b, reduce(b, op, _terms(b, node, x), dims, dtype), fake_value(node))


@rule(Kind.REDUCTION, aten.max.dim, aten.min.dim)
def _extreme(
    b: Builder, node: Node, x: Tensor, dim: int, keepdim: bool = False
) -> list[Tensor]:
    if used_results(node) != {0}:
        raise DeclinedError("the back end takes no index of an extreme")
    op, dims = node.target.overloadpacket.__name__, reduced_dims(node, dim)
    extremes = reduce(b, op, x, dims, compute_type(x.dtype))
    return [_finish(b, extremes, fake_value(node)[0])]


def _mean_of(b: Builder, x: Tensor, dims: Sequence[int], dtype: str) -> Tensor:
    return _divide(b, reduce(b, "add", x, dims, dtype), math.prod(x.sizes(dims)))


@rule(Kind.REDUCTION, aten.mean.default, aten.mean.dim)
def _mean(
    b: Builder, node: Node, x: Tensor, dim: _Dims = None, *_: object, **__: object
) -> Tensor:
    dtype = compute_type(result_type(node))
    mean = _mean_of(b, _terms(b, node, x), reduced_dims(node, dim), dtype)
    return _finish(b, mean, fake_value(node))


@rule(Kind.REDUCTION, *_VARIANCES)
def _variance(
    b: Builder,
    node: Node,
    x: Tensor,
    dim: _Dims = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> Tensor | list[Tensor]:
    dims, dtype = reduced_dims(node, dim), compute_type(x.dtype)
    count, correction = (
        math.prod(x.sizes(dims)),
        1 if correction is None else correction,
    )
    if not isinstance(correction, int | float):
        raise DeclinedError("its correction is symbolic")

    def square(_: Body, x: Scalar, mean: Scalar) -> Scalar:
        deviation = cast(x, dtype) - mean
        return deviation * deviation

    def normalize(body: Body, total: Scalar) -> Scalar:
        divisor = b.number(body, count, dtype)
        return total / (
            (divisor - correction).apply("max", 0) if correction else divisor
        )

    mean = _mean_of(b, x, dims, dtype)
    total = reduce(b, "add", b.map(square, [x, mean], x.shape), dims, dtype)
    variance, fakes = b.map(normalize, [total], total.shape), fake_value(node)
    if node.target is aten.var.correction:
        return _finish(b, variance, fakes)
    return [_finish(b, variance, fakes[0]), _finish(b, mean, fakes[1])]


@rule(Kind.REDUCTION, aten.cumsum.default)
def _cumsum(b: Builder, node: Node, x: Tensor, dim: int, **_: object) -> Tensor:
    x = b.convert(x, result_type(node), exact=True)
    if not x.rank or x.shape[dim] == 1:
        return x
    if x.dtype == "i1":
        raise DeclinedError("the back end takes no sum or product in booleans")
    dim %= x.rank
    dims = x.place(d for d in range(x.rank) if d == dim or not x.is_broadcast(d))
    terms, body = b.arrange(x, dims), Block()
    total = body.argument(x.dtype) + body.argument(x.dtype)
    totals = b.empty(terms.sizes, x.dtype)
    last = b.empty(x.sizes(d for d in dims if d != dim), x.dtype)
    op = (
        f"tm_tensor.scan dimension({dims.index(dim)}) inclusive(true) ins({terms}) "
        f"{operands('outs', totals, last)} {body.region('tm_tensor.yield', [total])} "
        f"-> {totals.type}, {last.type}"
    )
    return Tensor.of(b.define(op, totals, last)[0], result_shape(node), dims)
