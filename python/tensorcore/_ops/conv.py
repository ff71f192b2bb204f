"""`tensorcore.conv`."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from tensorcore._error import Error
from tensorcore._ir import Geometry, ShapedValue, ops
from tensorcore._ops import dtypes
from tensorcore._ops.activations import Activation, find_activation
from tensorcore._ops.dtypes import FLOATS, INT8
from tensorcore._ops.epilogue import EpilogueOp, build_epilogue
from tensorcore._ops.plan_builder import Array, Option, PlanBuilder
from tensorcore._runtime.capi import dense_strides
from tensorcore._runtime.plans import Op
from tensorcore._runtime.views import View


def _per_axis(name: str, given: Any, axes: int, minimum: int) -> tuple[int, ...]:
    """Expands one integer, or a tuple of them, to one for each spatial axis."""
    try:
        numbers = tuple(map(operator.index, given if type(given) is tuple else [given]))
    except TypeError:
        numbers = ()
    if len(numbers) not in (1, axes) or min(numbers) < minimum:
        each = f", or one for each of {axes} axes" if axes > 1 else ""
        raise Error(
            f"{name} is {given!r}, but must be an integer from {minimum} on{each}"
        )
    return numbers * (axes // len(numbers))


def _geometry(
    filter_sizes: tuple[int, ...],
    stride: object,
    padding: object,
    dilation: object,
    groups: int,
) -> Geometry:
    axes = len(filter_sizes)
    strides = _per_axis("stride", stride, axes, 1)
    dilations = _per_axis("dilation", dilation, axes, 1)
    if padding not in ("same", None):
        before = _per_axis("padding", 0 if padding == "valid" else padding, axes, 0)
        return Geometry(strides, dilations, before, before, groups)
    if max(strides) > 1:
        raise Error('padding "same" needs a stride of 1')
    totals = [(n - 1) * gap for n, gap in zip(filter_sizes, dilations, strict=True)]
    before, after = (tuple((total + odd) // 2 for total in totals) for odd in (0, 1))
    return Geometry(strides, dilations, before, after, groups)


def _is_channels_last(array: View) -> bool:
    """An array whose strides fit both layouts counts as channels-first."""
    is_dense = array.strides == dense_strides(array.shape)
    return array.shape[1] > 1 and array.strides[1] == 1 and not is_dense


@dataclass(frozen=True)
class _Convolution:
    """The arrays of a call, which always have a batch, and their orders in the op."""

    image: View
    weight: View
    # The shape of the result.
    shape: tuple[int, ...]
    geometry: Geometry
    # The op gets the dimensions in memory order, as far as its layouts can express it.
    data_order: list[int]
    filter_order: list[int]

    def add_result(
        self,
        plan: PlanBuilder,
        out: View | None,
        like: tuple[int, ...],
        rank: int,
        dtype: str,
        order: list[int],
    ) -> ShapedValue:
        """Adds a result of the last `rank` sizes of `like`, stored in `order`."""
        stored = dense_strides([like[dim] for dim in order])
        strides = tuple(stored[order.index(dim)] for dim in range(len(order)))
        result = plan.add_result(out, like[-rank:], dtype, strides[-rank:])
        return plan.argument(result.broadcast(like).select(order))


def _describe(input: View, weight: View, *settings: Any) -> _Convolution:
    stride, padding, dilation, groups = settings
    dtypes.check_operand_types(input, weight)
    if not 3 <= weight.rank <= 5 or 0 in weight.shape:
        raise weight.error(
            "but must be (out, in / groups) and then 1 to 3 spatial axes"
        )
    if input.rank not in (weight.rank - 1, weight.rank):
        raise input.error(f"but weight has {weight.rank - 2} spatial axes")
    image = input if input.rank == weight.rank else input.unsqueeze(0).normalized()
    (groups,) = _per_axis("groups", groups, 1, 1)
    channels, filter_sizes = weight.shape[0], weight.shape[2:]
    if channels % groups or image.shape[1] != weight.shape[1] * groups:
        raise input.error(f"which does not suit {weight.shape} with groups={groups}")
    geometry = _geometry(filter_sizes, stride, padding, dilation, groups)
    output_sizes = geometry.output_sizes(image.shape[2:], filter_sizes)
    if min(output_sizes) < 1:
        raise input.error("which with its padding is smaller than the filter")

    first, last = list(range(image.rank)), [0, *range(2, image.rank), 1]
    is_last = _is_channels_last(image) or _is_channels_last(weight)
    is_ohwi = _is_channels_last(weight) or (is_last and max(filter_sizes) == 1)
    geometry = replace(
        geometry,
        data="channels_last" if is_last else "channels_first",
        filter="ohwi" if is_ohwi else "oihw",
    )
    shape = (image.shape[0], channels, *output_sizes)
    orders = last if is_last else first, last if is_ohwi else first
    return _Convolution(image, weight, shape, geometry, *orders)


def _build(
    input: View, weight: View, bias: View | None, out: View | None, *settings: Any
) -> PlanBuilder:
    *geometry, activation, out_dtype = settings
    conv = _describe(input, weight, *geometry)
    order, channels = conv.data_order, weight.shape[0]
    if bias and bias.shape != (channels,):
        raise bias.error(f"but must be ({channels},)")
    if bias:
        bias.check_dtype((*FLOATS, "int32") if input.dtype in INT8 else FLOATS)
    exact = activation in (None, "relu") and (not bias or bias.dtype == "int32")
    dtype = dtypes.result_type(input, out_dtype, out, exact=exact)

    chain = []
    if bias:
        per_channel = bias.select([0, *[None] * (weight.rank - 2)]).broadcast(
            conv.shape
        )
        chain.append(EpilogueOp(operator.add, per_channel.select(order)))
    if activation is not None:
        chain.append(EpilogueOp(find_activation(activation)))
    plan = PlanBuilder("conv")
    a = plan.argument(conv.image.select(order))
    b = plan.argument(weight.select(conv.filter_order))
    c = conv.add_result(plan, out, conv.shape, input.rank, dtype, order)
    epilogue = build_epilogue(plan, chain, dtypes.accumulator_type(input), c)
    attributes = {"geometry": conv.geometry}
    ops.contraction(plan.function, "conv", [a, b], [c], attributes, epilogue=epilogue)
    return plan


def _build_gradient(
    name: str, input: View, weight: View, gradient: View, out: None, *geometry: Any
) -> PlanBuilder:
    """The op `name` reads only the layout of the operand that it differentiates."""
    conv = _describe(input, weight, *geometry)
    dtypes.check_operand_types(input, gradient)
    if gradient.shape != conv.shape[-input.rank :]:
        raise gradient.error(f"but the result has {conv.shape[-input.rank :]}")
    operands = [(conv.image, conv.data_order), (weight, conv.filter_order)]
    (like, order), (other, other_order) = operands[:: 1 if name == _DATA_GRAD else -1]
    rank = input.rank if name == _DATA_GRAD else weight.rank
    plan = PlanBuilder(name)
    a = plan.argument(gradient.broadcast(conv.shape).select(conv.data_order))
    b = plan.argument(other.select(other_order))
    c = conv.add_result(plan, out, like.shape, rank, like.dtype, order)
    ops.contraction(plan.function, name, [a, b], [c], {"geometry": conv.geometry})
    return plan


_DATA_GRAD = "conv_data_grad"
for _name in (_DATA_GRAD, "conv_filter_grad"):
    Op(
        _name,
        functools.partial(_build_gradient, _name),
        ["input", "weight", "output_grad"],
    )
_run = Op("conv", _build, ["input", "weight"], ["bias"]).run


def _hashable(sizes: object) -> object:
    return tuple(sizes) if isinstance(sizes, list | tuple) else sizes


def conv(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | Literal["same", "valid"] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    activation: Activation | None = None,
    out_dtype: object = None,
    out: Array | None = None,
    stream: object = None,
    **options: Option,
) -> Array:
    """Computes `activation(conv(input, weight) + bias)` with a fused epilogue.

    The arguments up to `groups` are those of PyTorch's `conv1d`, `conv2d` and `conv3d`,
    and the rank of `weight` selects among the three. As in PyTorch, shapes always list
    the channels first (NCHW and OIHW), and the strides give the layout in memory. The
    result is channels-last if `input` or `weight` is.

    `activation` is "relu", "gelu", "gelu_tanh" or "silu". `out_dtype`, `out`, `stream`
    and `options` mean the same as in `matmul`.
    """
    geometry = _hashable(stride), _hashable(padding), _hashable(dilation), groups
    settings = *geometry, activation, out_dtype
    result: Array = _run((input, weight, bias, out), settings, options, stream)
    return result
