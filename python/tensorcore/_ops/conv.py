"""`tensorcore.conv`."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from tensorcore._error import Error
from tensorcore._ir.builder import Scalar
from tensorcore._ir.types import Geometry
from tensorcore._ops.activations import Activation, find_activation
from tensorcore._ops.contraction import (
    BYTES,
    FLOATS,
    Step,
    check_factors,
    epilogue,
    result_type,
    sum_type,
)
from tensorcore._ops.plan_builder import Array, Draft, Option
from tensorcore._runtime.capi import dense_strides
from tensorcore._runtime.plans import Builder
from tensorcore._runtime.views import View


def _per_axis(name: str, given: Any, axes: int, least: int) -> tuple[int, ...]:
    try:
        numbers = tuple(map(operator.index, given if type(given) is tuple else [given]))
    except TypeError:
        numbers = ()
    if len(numbers) not in (1, axes) or min(numbers) < least:
        each = f", or one for each of {axes} axes" if axes > 1 else ""
        raise Error(
            f"{name} is {given!r}, but must be an integer from {least} on{each}"
        )
    return numbers * (axes // len(numbers))


def _geometry(
    taps: tuple[int, ...],
    stride: object,
    padding: object,
    dilation: object,
    groups: int,
) -> Geometry:
    axes = len(taps)
    strides = _per_axis("stride", stride, axes, 1)
    dilations = _per_axis("dilation", dilation, axes, 1)
    if padding != "same":
        before = _per_axis("padding", 0 if padding == "valid" else padding, axes, 0)
        return Geometry(strides, dilations, before, before, groups)
    if max(strides) > 1:
        raise Error('padding "same" needs a stride of 1')
    reach = [(count - 1) * gap for count, gap in zip(taps, dilations, strict=True)]
    before, after = (tuple((own + odd) // 2 for own in reach) for odd in (0, 1))
    return Geometry(strides, dilations, before, after, groups)


def _has_channels_last(array: View) -> bool:
    """An array that could be called either is taken to have them first."""
    is_dense = array.strides == dense_strides(array.shape)
    return array.shape[1] > 1 and array.strides[1] == 1 and not is_dense


def _draft(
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
) -> Draft:
    check_factors(input, weight)
    if not 3 <= weight.rank <= 5 or 0 in weight.shape:
        raise weight.refuse(
            "but must be (out, in / groups) and then 1 to 3 axes of taps"
        )
    if input.rank not in (weight.rank - 1, weight.rank):
        raise input.refuse(f"but weight has {weight.rank - 2} spatial axes")
    image = input if input.rank == weight.rank else input.insert(0).tidy()
    (groups,) = _per_axis("groups", groups, 1, 1)
    channels, taps = weight.shape[0], weight.shape[2:]
    if channels % groups or image.shape[1] != weight.shape[1] * groups:
        raise input.refuse(f"which does not suit {weight.shape} with groups={groups}")
    geometry = _geometry(taps, stride, padding, dilation, groups)
    pixels = geometry.output_sizes(image.shape[2:], taps)
    if min(pixels) < 1:
        raise input.refuse("which with its padding is smaller than the filter")
    if bias and bias.shape != (channels,):
        raise bias.refuse(f"but must be ({channels},)")
    if bias:
        bias.require((*FLOATS, "int32") if input.dtype in BYTES else FLOATS)

    # The op's dimensions are in the order in which they lie, as far as it can say so.
    first, last = list(range(image.rank)), [0, *range(2, image.rank), 1]
    is_last = _has_channels_last(image) or _has_channels_last(weight)
    order = last if is_last else first
    shape = (image.shape[0], channels, *pixels)
    stored = dense_strides([shape[dim] for dim in order])
    strides = tuple(stored[order.index(dim)] for dim in first)
    exact = activation in (None, "relu") and (not bias or bias.dtype == "int32")
    dtype = result_type(input, out_dtype, out, exact=exact)
    draft = Draft("conv", out, shape[-input.rank :], dtype, strides[-input.rank :])
    result = draft.result if input.rank == weight.rank else draft.result.insert(0)

    is_ohwi = _has_channels_last(weight) or (is_last and max(taps) == 1)
    geometry = replace(
        geometry,
        data="channels_last" if is_last else "channels_first",
        filter="ohwi" if is_ohwi else "oihw",
    )
    steps = []
    if bias:
        spread = bias.select([None, 0, *[None] * len(taps)]).broadcast(shape)
        steps.append(Step(Scalar.__add__, spread.select(order)))
    if activation is not None:
        steps.append(Step(find_activation(activation)))
    a = draft.argument(image.select(order))
    b = draft.argument(weight.select(last if is_ohwi else first))
    c = draft.argument(result.select(order))
    draft.graph.write(
        f"tensorcore.conv {{geometry = {geometry}}}",
        [a, b],
        c,
        epilogue=epilogue(draft, steps, sum_type(input), c),
    )
    return draft


_run = Builder(_draft, ["input", "weight"], ["bias"]).run


def _freeze(sizes: object) -> object:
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
    """PyTorch's `conv1d`, `conv2d` or `conv3d`, by the weight's rank.

    Shapes have their channels first, and strides say how they lie. The result has its
    channels last in memory if the input or the weight has. `out_dtype`, `out`, `stream`
    and `options` are as for `matmul`.
    """
    geometry = _freeze(stride), _freeze(padding), _freeze(dilation), groups
    settings = *geometry, activation, out_dtype
    result: Array = _run((input, weight, bias, out), settings, options, stream)
    return result
