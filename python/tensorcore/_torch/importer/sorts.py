"""Translates sorts. The pipeline recognizes a top-k as a sort and a slice."""

from torch.fx import Node

from tensorcore._ir import Block
from tensorcore._ir.types import is_float
from tensorcore._torch.graph.nodes import DeclinedError, aten
from tensorcore._torch.graph.sizes import Size
from tensorcore._torch.importer.builder import Builder, operands
from tensorcore._torch.importer.rules import Kind, rule
from tensorcore._torch.importer.values import Tensor
from tensorcore._torch.importer.views import take


@rule(Kind.REDUCTION, aten.sort.default, aten.sort.stable)
def _sort(
    b: Builder,
    node: Node,
    x: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = None,
) -> list[Tensor]:
    if not x.rank or x.dtype == "i1" or x.dtype.startswith("f8"):
        raise DeclinedError("the back end sorts only rows of numbers")
    dim %= x.rank
    dims = [*x.place(range(x.rank))]
    dims.append(dims.pop(dims.index(dim)))
    places = b.map(
        lambda body: body.index(dim).to("i64"), [], x.shape, indexed=dims, order=dims
    )
    arrays, body = [b.arrange(x, dims), b.arrange(places, dims)], Block()
    first, second, *_ = (body.argument(y.dtype) for y in arrays for _ in range(2))
    predicate = ("o" if is_float(x.dtype) else "s") + ("ge" if descending else "le")
    region = body.region("tm_tensor.yield", [first.compare(predicate, second)])
    op = (
        f"tm_tensor.sort dimension({x.rank - 1}) {operands('outs', *arrays)} "
        f"{region} -> {', '.join(array.type for array in arrays)}"
    )
    return [Tensor.of(array, x.shape, dims) for array in b.define(op, *arrays)]


@rule(Kind.REDUCTION, aten.topk.default)
def _top_k(
    b: Builder,
    node: Node,
    x: Tensor,
    k: Size,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
) -> list[Tensor]:
    if x.rank and not (isinstance(k, int) and isinstance(x.shape[dim], int)):
        raise DeclinedError("PyTorch is faster where k or the rows' length is symbolic")
    return [take(b, y, dim % x.rank, 0, k) for y in _sort(b, node, x, dim, largest)]
