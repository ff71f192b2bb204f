"""Translates views, and the ops that only move elements."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tensorcore._torch.graph.nodes import aten, fake_value
from tensorcore._torch.graph.sizes import Size, size_of
from tensorcore._torch.importer.builder import Builder, listed
from tensorcore._torch.importer.rules import Kind, result_shape, result_type, rule
from tensorcore._torch.importer.values import Array, Tensor, common_order, match_dims


def reshape(b: Builder, x: Tensor, shape: Sequence[Size]) -> Tensor:
    """Keeps the order in memory if strides can, and otherwise transposes."""
    olds, news = ([d for d, n in enumerate(s) if n != 1] for s in (x.shape, shape))
    runs = [
        ([olds[i] for i in old], [news[i] for i in new])
        for old, new in match_dims(x.sizes(olds), [shape[dim] for dim in news])
    ]
    runs = [run for run in runs if not set(run[0]).isdisjoint(x.order)]
    stored = sorted(runs, key=lambda run: min(map([*x.order, *olds].index, run[0])))
    if tuple(dim for old, _ in stored for dim in old) != x.order:
        # A mere transpose keeps the contiguous dimension last, so rows move whole.
        is_repeated = any(x.is_broadcast(dim) for old, _ in runs for dim in old)
        last = None if is_repeated else x.order[-1]
        stored = sorted(runs, key=lambda run: run[0][-1] == last)
        moved = [dim for old, _ in stored for dim in old]
        rest = iter(moved)
        dims = [
            dim if size == 1 else next(rest)
            for dim, size in enumerate(x.shape)
            if size == 1 or dim in moved
        ]
        x = replace(x, source=b.arrange(x, dims))
    order = tuple(dim for _, new in stored for dim in new)
    return replace(x, shape=tuple(shape), order=order)


@rule(
    Kind.VIEW,
    aten._unsafe_view.default,
    aten.alias.default,
    aten.reshape.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
    aten.view.default,
)
def _reshape(b: Builder, node: Node, x: Tensor, *_: object) -> Tensor:
    return reshape(b, x, result_shape(node))


@rule(Kind.VIEW, aten.permute.default)
def _permute(b: Builder, node: Node, x: Tensor, dims: Sequence[int]) -> Tensor:
    return x.permute([dim % x.rank for dim in dims])


@rule(Kind.VIEW, aten.expand.default)
def _expand(b: Builder, node: Node, x: Tensor, *_: object, **__: object) -> Tensor:
    return x.expand(result_shape(node))


def _window(
    b: Builder, array: Array, at: int, start: Size, length: Size, step: Size
) -> tuple[str, list[Size]]:
    """The offsets, sizes and steps of a slice along one dimension, and its sizes."""
    rank = len(array.sizes)
    lists: list[list[Size]] = [[0] * rank, list(array.sizes), [1] * rank]
    for numbers, number in zip(lists, (start, length, step), strict=True):
        numbers[at] = number
    return " ".join(map(b.mixed, lists)), lists[1]


def take(
    b: Builder, x: Tensor, dim: int, start: Size, length: Size, step: Size = 1
) -> Tensor:
    """A slice of `x` along `dim`, which must lie within it."""
    shape = (*x.shape[:dim], length, *x.shape[dim + 1 :])
    if dim not in x.order or (shape == x.shape and start == 0):
        return replace(x, shape=shape)
    dims = x.place(d for d in range(x.rank) if not x.is_broadcast(d))
    array = b.arrange(x, dims)
    window, sizes = _window(b, array, dims.index(dim), start, length, step)
    op = f"tensor.extract_slice {array.name}{window} : {array.type} to"
    return Tensor.of(b.derive(op, array, sizes), shape, dims)


def _start(node: Node, dim: int, position: int) -> Size:
    """The argument at `position`, as an offset along `dim` of the first operand."""
    size = fake_value(node.args[0]).shape[dim]
    start = map_arg([*node.args, None, None, None][position], fake_value)
    if start is None:
        return 0
    # PyTorch has already guarded on the sign.
    if start < 0:
        start += size
    if not statically_known_true(start >= 0):
        start = torch.sym_max(start, 0)
    if not statically_known_true(start <= size):
        start = torch.sym_min(start, size)
    return size_of(start)


@rule(Kind.VIEW, aten.slice.Tensor)
def _slice(
    b: Builder,
    node: Node,
    x: Tensor,
    dim: int = 0,
    start: object = None,
    end: object = None,
    step: Size = 1,
    /,
) -> Tensor:
    dim %= x.rank
    return take(b, x, dim, _start(node, dim, 2), result_shape(node)[dim], step)


def _row(b: Builder, x: Tensor, dim: int, index: Size) -> Tensor:
    return take(b, x, dim, index, 1).permute([d for d in range(x.rank) if d != dim])


@rule(Kind.VIEW, aten.select.int)
def _select(b: Builder, node: Node, x: Tensor, dim: int, index: Size, /) -> Tensor:
    return _row(b, x, dim % x.rank, _start(node, dim, 2))


@rule(Kind.VIEW, aten.unbind.int)
def _unbind(b: Builder, node: Node, x: Tensor, dim: int = 0) -> list[Tensor]:
    return [_row(b, x, dim % x.rank, index) for index in range(len(fake_value(node)))]


@rule(Kind.VIEW, aten.split.Tensor, aten.split_with_sizes.default)
def _split(b: Builder, node: Node, x: Tensor, _: object, dim: int = 0) -> list[Tensor]:
    dim %= x.rank
    lengths = [size_of(part.shape[dim]) for part in fake_value(node)]
    return [take(b, x, dim, sum(lengths[:i]), n) for i, n in enumerate(lengths)]


def _insert(
    b: Builder, x: Tensor, part: Tensor, dim: int, start: Size, step: Size
) -> Tensor:
    if step == 1 and not isinstance(x.source, Array):
        # The gradient of a slice is a pad, which the pipeline can fuse.
        after = size_of(x.shape[dim] - start - part.shape[dim])
        widths = [*[0, 0] * (x.rank - 1 - dim), start, after]
        return pad(b, b.convert(part, x.dtype), widths, x.source)
    dims = common_order([x] if x.order else [part], range(x.rank))
    whole, piece = b.arrange(x, dims), b.arrange(b.convert(part, x.dtype), dims)
    window, _ = _window(b, whole, dims.index(dim), start, part.shape[dim], step)
    op = f"tensor.insert_slice {piece.name} into {whole.name}{window} : {piece.type}"
    array = b.derive(f"{op} into", whole, whole.sizes)
    return Tensor.of(replace(array, memory=whole.memory or piece.memory), x.shape, dims)


@rule(Kind.UPDATE, aten.slice_scatter.default)
def _slice_scatter(
    b: Builder,
    node: Node,
    x: Tensor,
    part: Tensor,
    dim: int = 0,
    start: object = None,
    end: object = None,
    step: Size = 1,
    /,
) -> Tensor:
    return _insert(b, x, part, dim % x.rank, _start(node, dim, 3), step)


@rule(Kind.UPDATE, aten.select_scatter.default)
def _select_scatter(
    b: Builder, node: Node, x: Tensor, part: Tensor, dim: int, index: Size, /
) -> Tensor:
    dim %= x.rank
    row = reshape(b, part, (*part.shape[:dim], 1, *part.shape[dim:]))
    return _insert(b, x, row, dim, _start(node, dim, 3), 1)


@rule(Kind.LIGHT, aten.clone.default, aten.lift_fresh_copy.default)
def _clone(b: Builder, node: Node, x: Tensor, **_: object) -> Tensor:
    return x


@rule(Kind.LIGHT, aten.copy.default)
def _copy(b: Builder, node: Node, old: Tensor, x: Tensor, *_: object) -> Tensor:
    if x.rank > old.rank:
        x = reshape(b, x, x.shape[x.rank - old.rank :])
    return b.convert(x, old.dtype, exact=True).expand(old.shape)


@rule(Kind.LIGHT, aten.repeat.default)
def _repeat(b: Builder, node: Node, x: Tensor, counts: Sequence[Size]) -> Tensor:
    sizes = (1,) * (len(counts) - x.rank) + x.shape
    x = reshape(b, x, [n for size in sizes for n in (1, size)])
    x = x.expand([n for pair in zip(counts, sizes, strict=True) for n in pair])
    return reshape(b, x, result_shape(node))


@rule(Kind.LIGHT, aten.cat.default)
def _cat(b: Builder, node: Node, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    shape, dtype = result_shape(node), result_type(node)
    dims = common_order(parts, range(len(shape)))
    arrays = [b.arrange(b.convert(x, dtype, exact=True), dims) for x in parts]
    names, types = (
        ", ".join(x.name for x in arrays),
        ", ".join(x.type for x in arrays),
    )
    op = f"tensor.concat dim({dims.index(dim % len(shape))}) {names} : ({types}) ->"
    return Tensor.of(b.derive(op, arrays[0], (shape[d] for d in dims)), shape, dims)


def pad(b: Builder, x: Tensor, widths: Sequence[Size], value: Any) -> Tensor:
    """`widths` is as in PyTorch: before and after, from the last dimension on."""
    full = [*widths, *[0] * (2 * x.rank - len(widths))]
    low, high = full[-2::-2], full[::-2]
    shape = [size_of(sum(parts)) for parts in zip(x.shape, low, high, strict=True)]
    dims = x.place(range(x.rank))
    array, fill = b.arrange(x, dims), b.scalar(value, x.dtype)
    indices = listed(f"%i{dim}: index" for dim in dims)[1:-1]
    op = (
        f"tensor.pad {array.name} low{b.mixed(low[dim] for dim in dims)} "
        f"high{b.mixed(high[dim] for dim in dims)} {{\n^bb0({indices}):\n"
        f"  tensor.yield {fill.name} : {x.dtype}\n}} : {array.type} to"
    )
    return Tensor.of(b.derive(op, array, (shape[dim] for dim in dims)), shape, dims)


@rule(Kind.LIGHT, aten.constant_pad_nd.default)
def _pad(
    b: Builder, node: Node, x: Tensor, widths: Sequence[Size], value: Any = 0
) -> Tensor:
    return pad(b, x, widths, value) if any(n != 0 for n in widths) else x
