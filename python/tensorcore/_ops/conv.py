"""`tensorcore.conv`."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from tensorcore._error import Error
from tensorcore._ir import Geometry, ops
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
    if padding != "same":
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


def _build(
    input: View,
    weight: View,
    bias: View | None,
    out: View | None,
    stride: object,
    padding: object,
    dilation: object,
    groups: Any,
    activation: object,
    out_dtype: object,
) -> PlanBuilder:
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
    if bias and bias.shape != (channels,):
        raise bias.error(f"but must be ({channels},)")
    if bias:
        bias.check_dtype((*FLOATS, "int32") if input.dtype in INT8 else FLOATS)

    # The op gets the dimensions in memory order, as far as its layouts can express it.
    first, last = list(range(image.rank)), [0, *range(2, image.rank), 1]
    is_last = _is_channels_last(image) or _is_channels_last(weight)
    order = last if is_last else first
    shape = (image.shape[0], channels, *output_sizes)
    stored = dense_strides([shape[dim] for dim in order])
    strides = tuple(stored[order.index(dim)] for dim in first)
    exact = activation in (None, "relu") and (not bias or bias.dtype == "int32")
    dtype = dtypes.result_type(input, out_dtype, out, exact=exact)
    plan = PlanBuilder("conv")
    result = plan.add_result(out, shape[-input.rank :], dtype, strides[-input.rank :])
    result = result if input.rank == weight.rank else result.unsqueeze(0)

    is_ohwi = _is_channels_last(weight) or (is_last and max(filter_sizes) == 1)
    geometry = replace(
        geometry,
        data="channels_last" if is_last else "channels_first",
        filter="ohwi" if is_ohwi else "oihw",
    )
    chain = []
    if bias:
        per_channel = bias.select([0, *[None] * len(filter_sizes)]).broadcast(shape)
        chain.append(EpilogueOp(operator.add, per_channel.select(order)))
    if activation is not None:
        chain.append(EpilogueOp(find_activation(activation)))
    a = plan.argument(image.select(order))
    b = plan.argument(weight.select(last if is_ohwi else first))
    c = plan.argument(result.select(order))
    epilogue = build_epilogue(plan, chain, dtypes.accumulator_type(input), c)
    attributes = {"geometry": geometry}
    ops.contraction(plan.function, "conv", [a, b], [c], attributes, epilogue=epilogue)
    return plan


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
