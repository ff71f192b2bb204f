"""Translates GEMMs and convolutions to the ops of the tensorcore dialect."""

from collections.abc import Sequence
from typing import Any

from torch._inductor import config
from torch.fx import Node

from tensorcore._ir import Attributes, Block, Geometry, Scalar, bit_width, i64_array
from tensorcore._ir.attributes import attribute_dict
from tensorcore._ir.ops import SCALE_BLOCK
from tensorcore._ir.types import is_float
from tensorcore._torch.graph.nodes import DeclinedError, aten, fake_value
from tensorcore._torch.graph.sizes import Size, size_of
from tensorcore._torch.importer import views
from tensorcore._torch.importer.builder import Builder, listed, operands, projection
from tensorcore._torch.importer.reductions import reduce
from tensorcore._torch.importer.rules import (
    Kind,
    result_shape,
    result_type,
    rule,
    used_results,
)
from tensorcore._torch.importer.scalars import cast, compute_type, mlir_type
from tensorcore._torch.importer.values import Array, Tensor


def _scaled_sum(
    b: Builder, block: Block, *terms: tuple[Scalar, float], dtype: str
) -> Scalar:
    """Adds the terms times their factors, in the type of the first."""
    wide = terms[0][0].dtype
    first, *rest = (
        cast(x, wide) if factor == 1 else cast(x, wide) * b.number(block, factor, wide)
        for x, factor in terms
    )
    return cast(sum(rest, first), dtype)


def _contract(
    b: Builder,
    op: str,
    inputs: Sequence[Array],
    fake: Any,
    dims: Sequence[int],
    attributes: Attributes,
    *,
    clauses: str = "",
    addend: Tensor | None = None,
    alpha: float = 1,
    beta: float = 1,
    dtype: str = "",
) -> Tensor:
    """Emits `alpha * op(inputs) + beta * addend`, whose `dims` are the op's."""
    shape, dtype = [*map(size_of, fake.shape)], dtype or mlir_type(fake.dtype)
    if not is_float(inputs[0].dtype):
        raise DeclinedError(f"the back end takes no integer {op}")
    # Only an epilogue can say that the rounding of the accumulator may be skipped.
    if addend or alpha != 1 or (op == "conv" and bit_width(dtype) == 16):
        block = Block()
        terms = [(block.argument(compute_type(inputs[0].dtype)), alpha)]
        extras: list[tuple[Array, Sequence[int]]] = []
        if addend:
            terms.append((b.element(block, addend.expand(shape), dims, extras), beta))
        for array, own in extras:
            clauses += f" extras({array}) maps {listed([projection(dims, own)])}"
        result = _scaled_sum(b, block, *terms, dtype=dtype)
        block.argument(dtype)
        clauses += f" epilogue {block.region('tensorcore.yield', [result])}"
    empty = b.empty((shape[dim] for dim in dims), dtype)
    text = (
        f"tensorcore.{op}{attribute_dict(attributes)} {operands('ins', *inputs)} "
        f"outs({empty}){clauses} -> {empty.type}"
    )
    return Tensor.of(b.define(text, empty)[0], shape, dims)


def _matrices(b: Builder, x: Tensor, *, shares: bool = True) -> tuple[Array, bool]:
    """An operand of a GEMM as it lies in memory, and whether that is transposed."""
    *batch, rows, columns = range(x.rank)
    is_transposed = x.order[-1:] == (rows,) and x.shape[columns] != 1
    dims = [*batch, columns, rows] if is_transposed else [*batch, rows, columns]
    return b.arrange(x.narrowed(batch * shares), dims), is_transposed


def _gemm(
    b: Builder,
    node: Node,
    x: Tensor,
    y: Tensor,
    attributes: Attributes,
    **rest: Any,
) -> Tensor:
    left, transpose_a = _matrices(b, x, shares=0 in y.order)
    right, transpose_b = _matrices(b, y)
    attributes = {
        "transpose_a": transpose_a,
        "transpose_b": transpose_b,
        "precision": b.settings.precision(x.dtype),
        **attributes,
    }
    fake = fake_value(node)
    return _contract(b, "gemm", [left, right], fake, range(x.rank), attributes, **rest)


def is_outer_product(node: Node) -> bool:
    """Whether `node` is a GEMM with no sum, which is a pointwise product."""
    is_plain = node.target in (aten.mm.default, aten.bmm.default)
    return is_plain and size_of(fake_value(node.args[0]).shape[-1]) == 1


@rule(
    Kind.CONTRACTION, aten.mm.default, aten.mm.dtype, aten.bmm.default, aten.bmm.dtype
)
def _matmul(
    b: Builder, node: Node, x: Tensor, y: Tensor, *_: object, **__: object
) -> Tensor:
    def multiply(_: Block, x: Scalar, y: Scalar) -> Scalar:
        wide = compute_type(x.dtype)
        return cast(cast(x, wide) * cast(y, wide), result_type(node))

    if is_outer_product(node):
        return b.map(multiply, [x, y], result_shape(node))
    attributes = {}
    if config.emulate_precision_casts and x.rank > 2 and bit_width(x.dtype) == 16:
        # A GEMM whose types are pinned is not raised to an attention.
        pinned = f"#tensorcore.precision<multiply = {x.dtype}, accumulate = f32>"
        attributes["precision"] = pinned
    return _gemm(b, node, x, y, attributes)


@rule(
    Kind.CONTRACTION,
    aten.addmm.default,
    aten.addmm.dtype,
    aten.baddbmm.default,
    aten.baddbmm.dtype,
)
def _matmul_with_addend(
    b: Builder,
    node: Node,
    addend: Tensor,
    x: Tensor,
    y: Tensor,
    *_: object,
    beta: object = 1,
    alpha: object = 1,
    **__: object,
) -> Tensor:
    if not (isinstance(alpha, int | float) and isinstance(beta, int | float)):
        raise DeclinedError("alpha or beta is symbolic")
    if alpha == 0:
        raise DeclinedError("alpha is 0")
    if x.rank == 2 or bit_width(x.dtype) != 16 or config.emulate_precision_casts:
        used = addend if beta else None
        return _gemm(b, node, x, y, {}, addend=used, alpha=alpha, beta=beta)

    # These may be an attention's scores, and a GEMM with an epilogue is not raised.
    def combine(block: Block, *elements: Scalar) -> Scalar:
        terms = zip(elements, (alpha, beta), strict=False)
        return _scaled_sum(b, block, *terms, dtype=result_type(node))

    product = _gemm(b, node, x, y, {}, dtype="f32")
    return b.map(combine, [product, addend] if beta else [product], product.shape)


def _scale(b: Builder, scale: Tensor, x: Tensor, k_dim: int) -> tuple[Array, int]:
    """The scales with K last, and for block scales their extent along M or N."""
    free, k = x.shape[1 - k_dim], x.shape[k_dim]
    if scale.dtype == "f32":
        if all(size == 1 for size in scale.shape):
            return b.arrange(scale, []), 0
        if scale.shape == ((free, 1) if k_dim else (1, free)):
            return b.arrange(scale, [1 - k_dim]), 0
        if scale.rank == 2 and scale.shape[k_dim] * SCALE_BLOCK == k:
            for extent in (1, SCALE_BLOCK):
                if scale.shape[1 - k_dim] * extent == free:
                    return b.arrange(scale, [1 - k_dim, k_dim]), extent
    raise DeclinedError(
        "its scales are not f32 for tensors, rows or whole blocks of 128"
    )


@rule(Kind.CONTRACTION, aten._scaled_mm.default)
def _scaled_matmul(
    b: Builder,
    node: Node,
    x: Tensor,
    y: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: object = None,
    use_fast_accum: bool = False,
) -> Tensor:
    if scale_result:
        raise DeclinedError("it has a scale_result")
    # On a GPU, PyTorch adds any bias along the columns, whatever its shape.
    if bias and bias.shape[-1:] != y.shape[1:]:
        raise DeclinedError("its bias is no row")
    (of_a, rows), (of_b, columns) = _scale(b, scale_a, x, 1), _scale(b, scale_b, y, 0)
    attributes = {
        "scale_blocks": i64_array(rows or 1, columns or 1) if rows or columns else None,
        "precision": b.settings.precision(x.dtype, fast=use_fast_accum),
    }
    clauses = f" scale_a({of_a}) scale_b({of_b})"
    return _gemm(b, node, x, y, attributes, clauses=clauses, addend=bias)


@rule(Kind.CONTRACTION, aten._grouped_mm.default)
def _grouped_matmul(
    b: Builder,
    node: Node,
    x: Tensor,
    y: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: object = None,
) -> Tensor:
    if (x.rank, y.rank) != (2, 3) or not offs or bias:
        raise DeclinedError("the back end takes only groups of rows, with no bias")
    # `offs` has the end of each group.
    starts = views.take(b, views.pad(b, offs, [1, 0], 0), 0, 0, offs.shape[0])
    counts = b.map(lambda _, end, start: end - start, [offs, starts], offs.shape)
    weights, is_transposed = _matrices(b, y, shares=False)
    attributes = {
        "transpose_b": is_transposed,
        "precision": b.settings.precision(x.dtype),
    }
    inputs = [b.arrange(x), weights, b.arrange(counts)]
    return _contract(b, "grouped_gemm", inputs, fake_value(node), [0, 1], attributes)


def _convolve(
    b: Builder,
    op: str,
    x: Tensor,
    y: Tensor,
    fake: Any,
    parameters: Sequence[Any],
    bias: Tensor | None = None,
) -> Tensor:
    """`parameters` holds the arguments of `aten.convolution` from the stride on."""
    strides, padding, dilations, transposed, output_padding, groups = parameters
    if not all(isinstance(n, int) for n in (*strides, *padding, *dilations, groups)):
        raise DeclinedError("its stride, padding, dilation or groups are symbolic")
    # A single number applies to every spatial axis.
    strides, padding, dilations, output_padding = (
        tuple(numbers) * ((x.rank - 2) // len(numbers))
        for numbers in (strides, padding, dilations, output_padding)
    )
    if transposed and not all(
        isinstance(extra, int) and extra < stride
        for extra, stride in zip(output_padding, strides, strict=True)
    ):
        raise DeclinedError("its output_padding is not below its stride")
    attributes = {
        "geometry": Geometry(strides, dilations, padding, padding, groups),
        "precision": b.settings.precision(x.dtype, is_convolution=True),
    }
    dims = [0, *range(2, x.rank), 1]
    if bias:
        bias = views.reshape(b, bias, [*bias.shape, *[1] * (x.rank - 2)])
    inputs = [b.arrange(x, dims), b.arrange(y, dims)]
    return _contract(b, op, inputs, fake, dims, attributes, addend=bias)


def convolution_ops(node: Node) -> list[str]:
    """The op that computes each result of a convolution or of its gradient."""
    is_forward = node.target is aten.convolution.default
    is_transposed = node.args[6 if is_forward else 7]
    first = "conv" if is_forward != is_transposed else "conv_data_grad"
    return [first] if is_forward else [first, "conv_filter_grad"]


@rule(Kind.CONTRACTION, aten.convolution.default)
def _convolution(
    b: Builder, node: Node, x: Tensor, w: Tensor, bias: Tensor | None, *parameters: Any
) -> Tensor:
    (op,) = convolution_ops(node)
    return _convolve(b, op, x, w, fake_value(node), parameters, bias)


@rule(Kind.CONTRACTION, aten.convolution_backward.default)
def _convolution_backward(
    b: Builder,
    node: Node,
    dy: Tensor,
    x: Tensor,
    w: Tensor,
    _: Sequence[Size],
    *rest: Any,
) -> dict[int, Tensor]:
    parameters, ops, fakes = rest[:-1], convolution_ops(node), fake_value(node)
    pairs = [(dy, w), (x, dy) if parameters[3] else (dy, x)]
    results = {
        index: _convolve(b, ops[index], *pairs[index], fakes[index], parameters)
        for index in sorted(used_results(node) - {2})
    }
    if 2 in used_results(node):
        dims = [dim for dim in range(dy.rank) if dim != 1]
        total = reduce(b, "add", dy, dims, compute_type(dy.dtype))
        results[2] = b.convert(total, mlir_type(fakes[2].dtype)).permute([1])
    return results
