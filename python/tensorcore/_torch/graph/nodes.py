"""Reading and making the nodes of a graph that Inductor is about to lower."""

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
    """Why something stays with PyTorch."""


def value(node: Node) -> Any:
    """The fake tensor, which has eager PyTorch's strides."""
    return node.meta.get("val")


def is_tensor(argument: object) -> bool:
    return isinstance(argument, Node) and isinstance(value(argument), torch.Tensor)


def is_given(node: Node) -> bool:
    """Whether it is an argument of the graph, or a constant such as a frozen weight."""
    return node.op in ("placeholder", "get_attr")


def require_sizes(tensor: torch.Tensor) -> None:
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
    """Whether the operands of `node` may hold something else by `now`."""
    while node < now and not mutates(node):
        node = node.next
    return bool(node < now)


def base(node: Node) -> Node:
    """What `node` is a view of, or itself."""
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
    # It has many spellings, by device and by phase.
    return "batch_norm" if "batch_norm" in name else name


def is_implicit_cast(node: Node) -> bool:
    """Whether it only stands for the type in which another op computes or ends."""
    return node.target is CAST and origin(node) != "cast"


def steps_from_arguments(node: Node) -> list[Node] | None:
    """The pointwise ops and views that give `node` from the graph's arguments alone."""
    steps, pending = set(), [node]
    while pending:
        step = pending.pop()
        if step in steps or is_given(step):
            continue
        if not (is_view(step) or is_pointwise(step)):
            return None
        steps.add(step)
        pending += step.all_input_nodes
    return sorted(steps)


def call(graph: Graph, target: Any, *arguments: Any, **keywords: Any) -> Node:
    """A new node with its fake value, at the graph's insertion point."""
    node = graph.call_function(target, arguments, keywords)
    with V.fake_mode:
        node.meta["val"] = target(*map_arg(arguments, value), **keywords)
    return node


def erase_unused(node: Node) -> None:
    """Erases `node` if nothing uses it, and then likewise what it used."""
    pending = [node]
    while pending:
        node = pending.pop()
        if not (node._erased or node.users or node.is_impure()):
            pending += node.all_input_nodes
            node.graph.erase_node(node)
