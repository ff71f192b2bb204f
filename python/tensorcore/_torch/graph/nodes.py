"""Inspects and creates the nodes of a graph that Inductor is about to lower."""

from collections.abc import Iterator
from typing import Any

import torch
from torch._inductor import inductor_prims
from torch._inductor.virtualized import V
from torch.fx import Graph, Node, map_arg
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, is_concrete_int

aten = torch.ops.aten

CAST = torch.ops.prims.convert_element_type.default
FMA = inductor_prims.fma

_VIEWS = {
    aten.expand.default,
    aten.permute.default,
    aten.reshape.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
    aten.view.default,
}


class DeclinedError(Exception):
    """Leaves an op to PyTorch. The message gives the reason, for the report."""


def fake_value(node: Node) -> Any:
    """The node's fake tensor, which has eager PyTorch's strides."""
    return node.meta.get("val")


def is_tensor(argument: object) -> bool:
    return isinstance(argument, Node) and isinstance(fake_value(argument), torch.Tensor)


def is_graph_input(node: Node) -> bool:
    """Whether `node` is a graph argument, or a constant such as a frozen weight."""
    return node.op in ("placeholder", "get_attr")


def check_sizes(tensor: torch.Tensor) -> None:
    """Declines a tensor that is empty, or whose size depends on data."""
    if free_unbacked_symbols(tensor):
        raise DeclinedError("a size depends on data")
    if any(is_concrete_int(size) and size == 0 for size in tensor.shape):
        raise DeclinedError("a tensor is empty")


def is_view(node: Node) -> bool:
    return node.target in _VIEWS


def is_pointwise(node: Node) -> bool:
    tags = getattr(node.target, "tags", ())
    return node.target is FMA or torch.Tag.pointwise in tags


def mutates(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return schema is not None and bool(schema.is_mutable)


def is_mutated_since(node: Node, now: Node) -> bool:
    """Whether an op between `node` and `now` may overwrite the operands of `node`."""
    while node < now and not mutates(node):
        node = node.next
    return bool(node < now)


def base(node: Node) -> Node:
    """The tensor that `node` is a view of, or `node` itself."""
    while is_view(node):
        node = node.args[0]
    return node


def readers(node: Node) -> Iterator[Node]:
    """The users of `node` and of its views, without the views."""
    for user in node.users:
        if is_view(user):
            yield from readers(user)
        else:
            yield user


def origin(node: Node) -> str:
    """The name of the op that PyTorch decomposed into `node`, such as "gelu"."""
    op = node.meta.get("original_aten", node.target)
    name = str(getattr(op, "__name__", op)).partition(".")[0].lstrip("_")
    if name in ("to_copy", "convert_element_type"):
        return "cast"
    # Batch norm has many ops, for different devices and for training.
    return "batch_norm" if "batch_norm" in name else name


def is_implicit_cast(node: Node) -> bool:
    """Whether `node` is a cast that a decomposition added, not one in the model."""
    return node.target is CAST and origin(node) != "cast"


def ops_from_inputs(node: Node) -> list[Node] | None:
    """The pointwise ops and views that compute `node` from graph inputs, if any do."""
    ops, pending = set(), [node]
    while pending:
        op = pending.pop()
        if op in ops or is_graph_input(op):
            continue
        if not (is_view(op) or is_pointwise(op)):
            return None
        ops.add(op)
        pending += op.all_input_nodes
    return sorted(ops)


def call(graph: Graph, target: Any, *arguments: Any, **keywords: Any) -> Node:
    """Creates a node with its fake value, at the graph's insertion point."""
    node = graph.call_function(target, arguments, keywords)
    with V.fake_mode:
        node.meta["val"] = target(*map_arg(arguments, fake_value), **keywords)
    return node


def erase_unused(node: Node) -> None:
    """Erases `node` if it is unused, and then any operands that become unused."""
    pending = [node]
    while pending:
        node = pending.pop()
        if not (node._erased or node.users or node.is_impure()):
            pending += node.all_input_nodes
            node.graph.erase_node(node)
