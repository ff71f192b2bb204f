"""Tracks how a tensor's dimensions map to the axes of a contraction's result.

A placement lists, for each axis, the dimensions that make it up. For example, a linear
layer on a B x S x K input is a GEMM with the axes M and N. Its result, reshaped to
B x S x N, has the placement ((0, 1), (2,)), because dimensions 0 and 1 make up M. Its
bias has ((), (0,)), because it is constant along M. Dimensions of size 1 are left out.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tensorcore._torch.graph.nodes import aten, fake_value

Placement = tuple[tuple[int, ...], ...]


def same_size(a: Any, b: Any) -> bool:
    """Whether two sizes are equal for all values of their symbols."""
    return bool(statically_known_true(a == b))


def same_shape(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(same_size, a, b))


def varying_dims(tensor: Any) -> list[bool]:
    """For each dimension, whether elements differ along it instead of broadcasting."""
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return [not (same_size(size, 1) or same_size(step, 0)) for size, step in pairs]


def placed(node: Node, order: Iterable[int]) -> Placement:
    """The placement of a tensor whose dimensions, taken in `order`, are the axes."""
    shape = fake_value(node).shape
    return tuple(() if same_size(shape[dim], 1) else (dim,) for dim in order)


def _reshaped(placement: Placement, old: Node, new: Node) -> Placement | None:
    axis_of = {dim: axis for axis, dims in enumerate(placement) for dim in dims}
    old_shape, new_shape = fake_value(old).shape, fake_value(new).shape
    rest = [dim for dim, size in enumerate(new_shape) if not same_size(size, 1)]
    groups: list[tuple[int, ...]] = [() for _ in placement]
    for axis, run in itertools.groupby(sorted(axis_of), axis_of.__getitem__):
        if tuple(run) != placement[axis]:
            return None
        wanted, found = math.prod(old_shape[dim] for dim in placement[axis]), 1
        while not same_size(found, wanted):
            if not rest:
                return None
            found *= new_shape[rest[0]]
            groups[axis] += (rest.pop(0),)
    return None if rest else tuple(groups)


def _order(permute: Node) -> list[int]:
    return [dim % len(permute.args[1]) for dim in permute.args[1]]


def of_view(view: Node, source: Placement) -> Placement | None:
    """A view's placement, given its source's. It is None if the view mixes axes."""
    if view.target is aten.permute.default:
        return tuple(tuple(map(_order(view).index, dims)) for dims in source)
    return _reshaped(source, view.args[0], view)


def of_source(view: Node, placement: Placement) -> Placement | None:
    """The placement of a view's source, given the view's. This inverts `of_view`."""
    if view.target is aten.permute.default:
        return tuple(tuple(_order(view)[dim] for dim in dims) for dims in placement)
    if view.target is aten.expand.default:
        return of_operand(view, placement, view.args[0])
    return _reshaped(placement, view, view.args[0])


def of_operand(node: Node, placement: Placement, operand: Node) -> Placement | None:
    """The placement of an operand that is broadcast to `node`.

    It is None if the operand is broadcast along only part of an axis.
    """
    shape = fake_value(operand).shape
    shift = fake_value(node).dim() - len(shape)
    present = {dim + shift for dim, size in enumerate(shape) if not same_size(size, 1)}
    groups = []
    for dims in placement:
        kept = [dim - shift for dim in dims if dim in present]
        if 0 < len(kept) < len(dims):
            return None
        groups.append(tuple(kept))
    return tuple(groups)
