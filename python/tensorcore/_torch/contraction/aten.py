"""Describes ATen's GEMMs and convolutions as tensorcore ops."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.fx import Node

from tensorcore._ir import Attributes, Geometry, i64_array
from tensorcore._ir.ops import SCALE_BLOCK
from tensorcore._torch.graph.nodes import DeclinedError, aten, check_sizes, fake_value
from tensorcore._torch.graph.ops import RAISED_ATTENTION, SDPA_BACKWARD, SDPA_CORNERS
from tensorcore._torch.graph.placement import Placement, placed, same_shape, same_size
from tensorcore._torch.graph.types import element_type


@dataclass(frozen=True)
class Input:
    """An op's input. Each of `groups` lists the dimensions that merge into one."""

    node: Node
    groups: Placement


@dataclass(frozen=True)
class Contraction:
    """A GEMM or convolution: `node = alpha * op(operands) + beta * addend`."""

    node: Node
    op: str
    operands: tuple[Input, ...]
    placement: Placement
    attributes: Attributes = field(default_factory=dict)
    # The keys are the op's clauses, such as "scale_a".
    scales: Mapping[str, Input] = field(default_factory=dict)
    addend: tuple[Node, Placement] | None = None
    alpha: float = 1
    beta: float = 1
    # Whether the call itself asks for `precision=fast`.
    fast: bool = False

    @property
    def is_convolution(self) -> bool:
        return self.op.startswith("conv")


def _input(node: Node, *order: int) -> Input:
    return Input(node, tuple((dim,) for dim in order or range(fake_value(node).dim())))


def _gemm(node: Node, a: Node, b: Node, *_: object, **__: object) -> Contraction:
    placement = placed(node, range(fake_value(node).dim()))
    return Contraction(node, "gemm", (_input(a), _input(b)), placement)


def _with_addend(gemm: Contraction, addend: Node | None) -> Contraction:
    if addend is None:
        return gemm
    missing = len(gemm.placement) - fake_value(addend).dim()
    placement = ((),) * missing + placed(addend, range(fake_value(addend).dim()))
    return replace(gemm, addend=(addend, placement))


def _gemm_with_addend(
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
    gemm = _with_addend(_gemm(node, a, b), addend if beta else None)
    return replace(gemm, alpha=alpha, beta=beta)


def _scale(scale: Node, operand: Node, k_dim: int) -> tuple[Input, int | None]:
    """The scales with K last, and for block scales their extent along M or N."""
    shape, sizes = fake_value(scale).shape, fake_value(operand).shape
    free, k = sizes[1 - k_dim], sizes[k_dim]
    if fake_value(scale).dtype == torch.float32:
        if same_size(fake_value(scale).numel(), 1):
            return Input(scale, ()), None
        if same_shape(shape, (free, 1) if k_dim else (1, free)):
            return _input(scale, 1 - k_dim), None
        if len(shape) == 2 and same_size(shape[k_dim] * SCALE_BLOCK, k):
            for extent in (1, SCALE_BLOCK):
                if same_size(shape[1 - k_dim] * extent, free):
                    return _input(scale, 1 - k_dim, k_dim), extent
    raise DeclinedError(
        "its scales are not f32 for tensors, rows or whole blocks of 128"
    )


def _scaled_gemm(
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
    if bias and not same_shape(fake_value(bias).shape[-1:], fake_value(b).shape[1:]):
        raise DeclinedError("its bias is no row")
    (of_a, rows), (of_b, columns) = _scale(scale_a, a, 1), _scale(scale_b, b, 0)
    blocks = i64_array(rows or 1, columns or 1) if rows or columns else None
    return replace(
        _with_addend(_gemm(node, a, b), bias),
        attributes={"scale_blocks": blocks},
        scales={"scale_a": of_a, "scale_b": of_b},
        fast=use_fast_accum,
    )


def _convolve(node: Node, op: str, a: Node, b: Node, *params: Any) -> Contraction:
    """`params` holds the arguments of `aten.convolution` from the stride on."""
    strides, padding, dilations, transposed, output_padding, groups = params
    rank = fake_value(node).dim()
    if any(isinstance(n, Node) for n in (*strides, *padding, *dilations, groups)):
        raise DeclinedError("its stride, padding, dilation or groups are symbolic")
    # A single number applies to every spatial axis.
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
    operands = _input(a, *order), _input(b, *order)
    attributes = {"geometry": geometry}
    return Contraction(node, op, operands, placed(node, order), attributes)


def _convolution(
    node: Node, x: Node, w: Node, bias: Node | None, *params: Any
) -> Contraction:
    op = "conv_data_grad" if params[3] else "conv"
    contraction = _convolve(node, op, x, w, *params)
    if bias is None:
        return contraction
    channels = ((),) * (len(contraction.placement) - 1) + placed(bias, [0])
    return replace(contraction, addend=(bias, channels))


def _convolution_backward(
    node: Node, dy: Node, x: Node, w: Node, _: object, *rest: Any
) -> Contraction:
    """`node` selects the gradient of the data (0), the filter (1) or the bias (2)."""
    *params, _mask = rest
    transposed = params[3]
    if node.args[1] == 0:
        op = "conv" if transposed else "conv_data_grad"
        return _convolve(node, op, dy, w, *params)
    if node.args[1] == 1:
        operands = (x, dy) if transposed else (dy, x)
        return _convolve(node, "conv_filter_grad", *operands, *params)
    raise DeclinedError("the gradient of a bias is a plain sum")


# A rule takes the node of the wanted result, and then the arguments of the call.
_RULES: dict[Any, Callable[..., Contraction]] = {
    aten.mm: _gemm,
    aten.bmm: _gemm,
    aten.addmm: _gemm_with_addend,
    aten.baddbmm: _gemm_with_addend,
    aten._scaled_mm: _scaled_gemm,
    aten.convolution: _convolution,
    aten.convolution_backward: _convolution_backward,
}
# The report names these contractions too, with the reason for leaving them. SDPA gets
# here only for its quantized overloads, because `partition` handles the default ones.
_UNSUPPORTED = {
    aten._int_mm: "integer GEMM",
    aten._grouped_mm: "grouped GEMM",
    aten._scaled_grouped_mm: "grouped GEMM",
    aten._scaled_mm_v2: "scaled_mm but torch._scaled_mm",
    **{op.overloadpacket: "quantized attention" for op in SDPA_CORNERS},
    **{op.overloadpacket: "gradient of attention" for op in SDPA_BACKWARD},
}


def is_contraction(node: Node) -> bool:
    op = getattr(node.target, "overloadpacket", None)
    return node.target is RAISED_ATTENTION or op in _RULES or op in _UNSUPPORTED


def results_of(call: Node) -> list[Node]:
    """The nodes that hold a contraction's results, without the unused ones."""
    if isinstance(fake_value(call), torch.Tensor):
        return [call] if call.users else []
    return [u for u in call.users if u.target is operator.getitem and u.users]


def describe(call: Node, result: Node) -> Contraction:
    """Describes one result of an ATen call, or raises `DeclinedError`."""
    if what := _UNSUPPORTED.get(op := call.target.overloadpacket):
        raise DeclinedError(f"the back end takes no {what}")
    contraction = _RULES[op](result, *call.args, **call.kwargs)
    for node in (result, *(operand.node for operand in contraction.operands)):
        element_type(node)  # This declines an unsupported type.
        check_sizes(fake_value(node))
    return contraction


def drop_result(call: Node, index: int) -> None:
    """Stops PyTorch from computing a result that a launch has replaced."""
    if call.target is aten.convolution_backward.default:
        mask = [wanted and i != index for i, wanted in enumerate(call.args[-1])]
        call.update_arg(len(call.args) - 1, mask)
