"""Inspects and creates the nodes of a graph that Inductor is about to lower."""

import collections
import math
import operator
from typing import Any

import torch
from torch._inductor.virtualized import V
from torch.fx import Graph, Node, map_arg
from torch.multiprocessing.reductions import StorageWeakRef

from tensorcore._operators.attention import ATTENTION, GRADIENT
from tensorcore._torch.graph.sizes import hint

aten, prims = torch.ops.aten, torch.ops.prims

CAST = prims.convert_element_type.default

# Maps each forward op of SDPA to the corner where its causal diagonal starts.
SDPA_CORNERS = {
    aten._scaled_dot_product_cudnn_attention.default: "upper_left",
    aten._scaled_dot_product_efficient_attention.default: "upper_left",
    aten._scaled_dot_product_flash_attention.default: "lower_right",
    aten._scaled_dot_product_flash_attention_for_cpu.default: "upper_left",
}
SDPA_BACKWARD = {
    getattr(aten, f"{op.overloadpacket.__name__}_backward").default
    for op in SDPA_CORNERS
}
# Maps our own operators for attention to the ops of the dialect.
OUR_ATTENTIONS = {op.overload: op.name for op in (ATTENTION, GRADIENT)}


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


def tensors_of(node: Node) -> list[torch.Tensor]:
    """The fake tensors among the node's results."""
    value = fake_value(node)
    values = value if isinstance(value, list | tuple) else [value]
    return [x for x in values if isinstance(x, torch.Tensor)]


def count_bytes(node: Node) -> int:
    """The bytes of the node's results, at the sizes of the call that was traced."""
    tensors = tensors_of(node)
    return sum(math.prod(map(hint, x.shape)) * x.dtype.itemsize for x in tensors)


def named(node: Node, arguments: Any, keywords: Any) -> dict[str, Any]:
    """The arguments of a call of `node`'s op by name, with their defaults."""
    schema = node.target._schema.arguments
    given = {argument.name: argument.default_value for argument in schema}
    given |= zip((argument.name for argument in schema), arguments, strict=False)
    return given | dict(keywords)


def is_convolution(node: Node) -> bool:
    return node.target in (aten.convolution.default, aten.convolution_backward.default)


def is_launch(node: Node) -> bool:
    """Whether `node` calls the compiled function of a region."""
    return hasattr(node.target, "launch")


def mutates(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return schema is not None and bool(schema.is_mutable)


def owner(node: Node) -> Node:
    """The tensor whose storage `node` is a view of, or `node` itself."""
    while True:
        view = node.args[0] if node.target is operator.getitem else node
        is_alias = isinstance(view.target, torch._ops.OpOverload) and (
            view.target.is_view or view.target is aten._unsafe_view.default
        )
        if not is_alias:
            return node
        node = view.args[0]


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


def rounded(number: float, dtype: torch.dtype) -> float:
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return float(torch.tensor(number, dtype=torch.float64, device="cpu").to(dtype))


def call(graph: Graph, target: Any, *arguments: Any, **keywords: Any) -> Node:
    """Creates a node with its fake value, at the graph's insertion point."""
    node = graph.call_function(target, arguments, keywords)
    with V.fake_mode:
        node.meta["val"] = target(*map_arg(arguments, fake_value), **keywords)
    return node


def erase_with_users(node: Node) -> None:
    """Erases `node`, and all that is computed from it."""
    while node.users:
        erase_with_users(next(iter(node.users)))
    node.graph.erase_node(node)


def is_pointwise(node: Node) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ())


def find_aliased_inputs(graph: Graph) -> set[Node]:
    """The inputs that share their storage with another input."""
    views = collections.defaultdict(list)
    for node in filter(is_tensor, graph.find_nodes(op="placeholder")):
        if fake_value(node).layout == torch.strided:
            views[StorageWeakRef(fake_value(node).untyped_storage())].append(node)
    return {node for alike in views.values() if len(alike) > 1 for node in alike}
