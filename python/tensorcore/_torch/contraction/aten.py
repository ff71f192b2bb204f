"""PyTorch's contractions as our ops. Each has a row in `ROWS`."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.fx import Node

from tensorcore._ir.types import Geometry
from tensorcore._ops.gemm import BLOCK
from tensorcore._torch.contraction.pointwise import element_of
from tensorcore._torch.graph.nodes import DeclinedError, aten, require_sizes, value
from tensorcore._torch.graph.ops import CORNERS, GRADIENTS, RAISED
from tensorcore._torch.graph.placement import Placement, placed, same


@dataclass(frozen=True)
class Read:
    """A tensor as an op takes it: each of `groups` lists what makes one dimension."""

    node: Node
    groups: Placement


@dataclass(frozen=True)
class Contraction:
    """`node` is `alpha * op(operands) + beta * addend`."""

    node: Node
    op: str
    operands: tuple[Read, ...]
    placement: Placement
    attributes: tuple[str, ...] = ()
    # By the name of the clause.
    scales: Mapping[str, Read] = field(default_factory=dict)
    addend: tuple[Node, Placement] | None = None
    alpha: float = 1
    beta: float = 1
    # Whether the call itself asks for `precision=fast`.
    fast: bool = False

    @property
    def is_convolution(self) -> bool:
        return self.op.startswith("conv")


def _read(node: Node, *order: int) -> Read:
    return Read(node, tuple((dim,) for dim in order or range(value(node).dim())))


def _product(node: Node, a: Node, b: Node, *_: object, **__: object) -> Contraction:
    placement = placed(node, range(value(node).dim()))
    return Contraction(node, "gemm", (_read(a), _read(b)), placement)


def _with_addend(product: Contraction, addend: Node | None) -> Contraction:
    if addend is None:
        return product
    missing = len(product.placement) - value(addend).dim()
    placement = ((),) * missing + placed(addend, range(value(addend).dim()))
    return replace(product, addend=(addend, placement))


def _product_and_sum(
    node: Node,
    addend: Node,
    a: Node,
    b: Node,
    *_: object,
    beta: object = 1,
    alpha: object = 1,
    **__: object,
) -> Contraction:
    if not (isinstance(alpha, int | float) and isinstance(beta, int | float)):
        raise DeclinedError("alpha or beta is symbolic")
    if alpha == 0:
        raise DeclinedError("alpha is 0")
    product = _with_addend(_product(node, a, b), addend if beta else None)
    return replace(product, alpha=alpha, beta=beta)


def _scale(scale: Node, operand: Node, k_dim: int) -> tuple[Read, int | None]:
    """The scales with K last, and how many rows or columns share a block of them."""
    shape, sizes = value(scale).shape, value(operand).shape
    free, k = sizes[1 - k_dim], sizes[k_dim]
    if value(scale).dtype == torch.float32:
        if same(value(scale).numel(), 1):
            return Read(scale, ()), None
        if len(shape) == 2 and same(shape[k_dim], 1) and same(shape[1 - k_dim], free):
            return _read(scale, 1 - k_dim), None
        if len(shape) == 2 and same(shape[k_dim] * BLOCK, k):
            for extent in (1, BLOCK):
                if same(shape[1 - k_dim] * extent, free):
                    return _read(scale, 1 - k_dim, k_dim), extent
    raise DeclinedError(
        "its scales are not f32 for tensors, rows or whole blocks of 128"
    )


def _scaled_product(
    node: Node,
    a: Node,
    b: Node,
    scale_a: Node,
    scale_b: Node,
    bias: Node | None = None,
    scale_result: Node | None = None,
    out_dtype: object = None,
    use_fast_accum: bool = False,
) -> Contraction:
    if scale_result is not None:
        raise DeclinedError("it has a scale_result")
    # On a GPU, PyTorch adds any bias along the columns, whatever its shape.
    if bias and not any(same(n, value(b).shape[1]) for n in value(bias).shape[-1:]):
        raise DeclinedError("its bias is no row")
    (of_a, rows), (of_b, columns) = _scale(scale_a, a, 1), _scale(scale_b, b, 0)
    blocks = f"scale_blocks = array<i64: {rows or 1}, {columns or 1}>"
    return replace(
        _with_addend(_product(node, a, b), bias),
        attributes=(blocks,) if rows or columns else (),
        scales={"scale_a": of_a, "scale_b": of_b},
        fast=use_fast_accum,
    )


def _convolve(node: Node, op: str, a: Node, b: Node, *walk: Any) -> Contraction:
    """`walk` is the arguments of `aten.convolution` from the stride on."""
    strides, padding, dilations, transposed, output_padding, groups = walk
    rank = value(node).dim()
    if any(isinstance(n, Node) for n in (*strides, *padding, *dilations, groups)):
        raise DeclinedError("its stride, padding, dilation or groups are symbolic")
    # One number stands for every axis.
    strides, padding, dilations, output_padding = (
        tuple(numbers) * ((rank - 2) // len(numbers))
        for numbers in (strides, padding, dilations, output_padding)
    )
    if transposed and not all(
        isinstance(extra, int) and extra < stride
        for extra, stride in zip(output_padding, strides, strict=True)
    ):
        raise DeclinedError("its output_padding is not below its stride")
    geometry = Geometry(strides, dilations, padding, padding, groups)
    order = (0, *range(2, rank), 1)
    operands = _read(a, *order), _read(b, *order)
    attributes = (f"geometry = {geometry}",)
    return Contraction(node, op, operands, placed(node, order), attributes)


def _convolution(
    node: Node, x: Node, w: Node, bias: Node | None, *walk: Any
) -> Contraction:
    made = _convolve(node, "conv_data_grad" if walk[3] else "conv", x, w, *walk)
    if bias is None:
        return made
    channels = ((),) * (len(made.placement) - 1) + placed(bias, [0])
    return replace(made, addend=(bias, channels))


def _gradient(
    node: Node, dy: Node, x: Node, w: Node, _: object, *rest: Any
) -> Contraction:
    """`node` picks one of the three results."""
    *walk, _mask = rest
    transposed = walk[3]
    if node.args[1] == 0:
        return _convolve(node, "conv" if transposed else "conv_data_grad", dy, w, *walk)
    if node.args[1] == 1:
        operands = (x, dy) if transposed else (dy, x)
        return _convolve(node, "conv_filter_grad", *operands, *walk)
    raise DeclinedError("the gradient of a bias is a plain sum")


def _lacking(what: str) -> Callable[..., Contraction]:
    def decline(*_: object, **__: object) -> Contraction:
        raise DeclinedError(f"the back end takes no {what}")

    return decline


# A row gets the node whose value is wanted, and then the arguments of the call.
ROWS: dict[Any, Callable[..., Contraction]] = {
    aten.mm: _product,
    aten.bmm: _product,
    aten.addmm: _product_and_sum,
    aten.baddbmm: _product_and_sum,
    aten._scaled_mm: _scaled_product,
    aten.convolution: _convolution,
    aten.convolution_backward: _gradient,
    aten._int_mm: _lacking("product of integers"),
    aten._grouped_mm: _lacking("grouped product"),
    aten._scaled_grouped_mm: _lacking("grouped product"),
    aten._scaled_mm_v2: _lacking("scaled_mm but torch._scaled_mm"),
}
# The forward ops that are taken never come here.
for _op in CORNERS:
    ROWS[_op.overloadpacket] = _lacking("quantised attention")
for _op in GRADIENTS:
    ROWS[_op.overloadpacket] = _lacking("gradient of attention")


def is_contraction(node: Node) -> bool:
    return node.target is RAISED or getattr(node.target, "overloadpacket", None) in ROWS


def results_of(call: Node) -> list[Node]:
    """The nodes that hold what a contraction gives."""
    if isinstance(value(call), torch.Tensor):
        return [call] if call.users else []
    return [u for u in call.users if u.target is operator.getitem and u.users]


def describe(call: Node, result: Node) -> Contraction:
    made = ROWS[call.target.overloadpacket](result, *call.args, **call.kwargs)
    for tensor in map(value, (result, *(read.node for read in made.operands))):
        element_of(tensor.dtype)
        require_sizes(tensor)
    return made


def forget(call: Node, index: int) -> None:
    """Stops PyTorch from computing a result that is now ours."""
    if call.target is aten.convolution_backward.default:
        mask = [wanted and own != index for own, wanted in enumerate(call.args[-1])]
        call.update_arg(len(call.args) - 1, mask)
