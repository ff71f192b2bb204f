"""Translates gathers and scatters. An index out of range fails on the device."""

import math
from collections.abc import Sequence

from torch.fx import Node

from tensorcore._ir import Block, Scalar
from tensorcore._ir.types import is_float
from tensorcore._torch.graph.nodes import DeclinedError, aten, prims
from tensorcore._torch.graph.sizes import Size
from tensorcore._torch.importer.builder import Body, Builder, listed, operands
from tensorcore._torch.importer.rules import Kind, result_shape, rule
from tensorcore._torch.importer.values import Array, Tensor
from tensorcore._torch.importer.views import reshape


def read(body: Body, array: Array, indices: Sequence[Scalar]) -> Scalar:
    at = listed(index.to("index").name for index in indices)
    return body.scalar(f"tensor.extract {array.name}{at} : {array.type}", array.dtype)


def _wrap(b: Builder, index: Scalar, size: Size) -> Scalar:
    """Counts a negative index from the end."""
    index = index.to("i64")
    from_end = index + b.number(index.block, size, "i64")
    return index.compare("slt", 0).select(from_end, index)


class _Selection:
    """How `x[indices]` is laid out, by NumPy's rules for arrays of indices."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        self.indices = {d: index for d, index in enumerate(indices) if index}
        if any(index.dtype not in ("i32", "i64") for index in self.indices.values()):
            raise DeclinedError("it selects by a mask")
        rank = max(index.rank for index in self.indices.values())
        shapes = [(1,) * (rank - i.rank) + i.shape for i in self.indices.values()]
        columns = zip(*shapes, strict=True)
        self.index_shape = [next((n for n in ns if n != 1), 1) for ns in columns]
        first, last = min(self.indices), max(self.indices)
        first = first if last - first < len(self.indices) else 0
        others = [dim for dim in range(x.rank) if dim not in self.indices]
        self.shape = list(x.sizes(others))
        self.shape[first:first] = self.index_shape
        # The dimensions of the selection that the indices span, and those of the rest.
        self.batch = list(range(first, first + rank))
        self.rest = {d: at + rank * (at >= first) for at, d in enumerate(others)}
        # The selection keeps the order that `x` has in memory.
        self.stored = x.place(range(x.rank))
        self.order = [self.rest[dim] for dim in self.stored if dim in self.rest]
        start = min(map(self.stored.index, self.indices))
        self.order[start:start] = self.batch


def _select(
    b: Builder, x: Tensor, indices: Sequence[Tensor | None], *, wraps: bool
) -> Tensor:
    selection = _Selection(x, indices)
    array = b.arrange(x, selection.stored)

    def compute(body: Body, *elements: Scalar) -> Scalar:
        at = {dim: body.index(own) for dim, own in selection.rest.items()}
        for dim, index in zip(selection.indices, elements, strict=True):
            at[dim] = _wrap(b, index, x.shape[dim]) if wraps else index
        return read(body, array, [at[dim] for dim in selection.stored])

    after = [1] * sum(
        own >= min(selection.batch, default=0) for own in selection.rest.values()
    )
    tensors = [reshape(b, i, [*i.shape, *after]) for i in selection.indices.values()]
    indexed = selection.rest.values()
    return b.map(
        compute, tensors, selection.shape, indexed=indexed, order=selection.order
    )


@rule(Kind.LIGHT, aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(b: Builder, _: Node, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return _select(b, x, indices, wraps=True)


@rule(Kind.LIGHT, aten.embedding.default)
def _embedding(
    b: Builder, node: Node, table: Tensor, ids: Tensor, *_: object
) -> Tensor:
    return _select(b, table, [ids], wraps=False)


@rule(Kind.LIGHT, aten.gather.default)
def _gather(
    b: Builder, node: Node, x: Tensor, dim: int, indices: Tensor, **_: object
) -> Tensor:
    if not x.rank or x.rank != indices.rank:
        raise DeclinedError("an operand has no dimensions")
    dim, stored = dim % x.rank, x.place(range(x.rank))
    array = b.arrange(x, stored)

    def compute(body: Body, index: Scalar) -> Scalar:
        return read(body, array, [index if d == dim else body.index(d) for d in stored])

    return b.map(compute, [indices], result_shape(node), indexed=set(stored) - {dim})


@rule(Kind.LIGHT, prims.rev.default)
def _flip(b: Builder, node: Node, x: Tensor, dims: Sequence[int]) -> Tensor:
    array = b.arrange(x, x.order)

    def compute(body: Body) -> Scalar:
        at = {dim: body.index(dim).to("i64") for dim in x.order}
        for dim in at.keys() & dims:
            at[dim] = b.number(body, x.shape[dim] - 1, "i64") - at[dim]
        return read(body, array, list(at.values()))

    order = x.place(range(x.rank))
    return b.map(compute, [], x.shape, indexed=x.order, order=order)


def _add_rows(b: Builder, x: Tensor, places: Array, rows: Tensor) -> Tensor:
    """Adds `rows` to the matrix `x`. Those with one place are added in their order."""
    count = math.prod(rows.shape[:-1])
    updates = b.arrange(reshape(b, rows, [count, rows.shape[-1]]))
    column, whole, body = b.reshape(places, (count, 1)), b.arrange(x), Block()
    total = body.argument(x.dtype) + body.argument(x.dtype)
    op = (
        "tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false) "
        f"{operands('ins', updates, column)} {operands('outs', whole)} "
        f"{body.region('tm_tensor.yield', [total])} ->"
    )
    return Tensor.of(b.derive(op, whole, whole.sizes), x.shape, [0, 1])


@rule(Kind.UPDATE, aten.index_put.default, aten._unsafe_index_put.default)
def _index_put(
    b: Builder,
    node: Node,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    # Otherwise PyTorch leaves the result undefined if an index is repeated.
    is_table = x.rank == 2 and len(indices) == 1 and is_float(x.dtype)
    # Inductor's atomics would give an embedding's gradient other bits in each run.
    adds_rows = accumulate and is_table and node.args[0].target is aten.full.default
    if (accumulate or b.settings.deterministic) and not adds_rows:
        raise DeclinedError("Inductor is faster where indices may repeat")
    if all(not index or not index.rank for index in indices):
        raise DeclinedError("its indices have no dimensions")
    selection = _Selection(x, indices)
    indexed = [dim for dim in selection.stored if dim in selection.indices]

    def locate(body: Body, *elements: Scalar) -> Scalar:
        place, is_inside = body.constant(0, "i64"), body.constant(True, "i1")
        for dim, index in zip(indexed, elements, strict=True):
            size = b.number(body, x.shape[dim], "i64")
            index = _wrap(b, index, x.shape[dim])
            fits = index.compare("ult", size)
            body.append(f'cf.assert {fits.name}, "an index is out of range"')
            place, is_inside = place * size + index, is_inside.apply("arith.andi", fits)
        # The scatter skips a negative place.
        return is_inside.select(place, place.constant(-1))

    tensors = [selection.indices[dim] for dim in indexed]
    places = b.arrange(b.map(locate, tensors, selection.index_shape))
    values = reshape(b, values, values.shape[-len(selection.shape) :])
    values = b.convert(values, x.dtype, exact=True).expand(selection.shape)
    if adds_rows:
        return _add_rows(b, x, places, values)
    updates, whole = b.arrange(values, selection.order), b.arrange(x, selection.stored)
    body = Block()
    new, _ = body.argument(x.dtype), body.argument(x.dtype)
    batch = listed(map(selection.order.index, selection.batch))
    op = (
        f"tc_simt.scatter batch_dims {batch} "
        f"dims {listed(map(selection.stored.index, indexed))} ins({updates}) "
        f"places({places}) outs({whole}) {body.region('tc_simt.yield', [new])} ->"
    )
    return Tensor.of(b.derive(op, whole, whole.sizes), x.shape, selection.stored)


@rule(Kind.UPDATE, aten._unsafe_masked_index_put_accumulate.default)
def _masked_index_put(
    b: Builder,
    node: Node,
    x: Tensor,
    mask: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
) -> Tensor:
    """Later releases of PyTorch spell an embedding's gradient with this op."""
    ids = indices[0]
    if ids is None or len(indices) > 1 or mask.shape != (*ids.shape, 1):
        raise DeclinedError("Inductor is faster where indices may repeat")

    def hide(_: Body, counts: Scalar, element: Scalar) -> Scalar:
        return counts.select(element, element.constant(0))

    # An index that is masked may be out of range.
    ids = b.map(hide, [reshape(b, mask, ids.shape), ids], ids.shape)
    rows = b.map(hide, [mask, values], (*ids.shape, *x.shape[1:]))
    added: Tensor = _index_put(b, node, x, [ids], rows, accumulate=True)
    return added
