"""Keeping our layouts from whatever can tell them from eager PyTorch's.

A convolution writes its channels last, an epilogue writes in its product's order, and
Inductor's own ops inherit both. Where strides or shared storage show, the tensor that
owns the storage is pinned to eager's layout, so that its views come out as eager's.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from tensorcore._torch.graph.nodes import aten, call, is_given, is_tensor, value
from tensorcore._torch.graph.ops import GRADIENTS, PIN

# The ops that address the storage of their first operand.
_ADDRESSING = {
    aten.as_strided.default,
    aten.as_strided_copy.default,
    aten.as_strided_scatter.default,
    aten.resize.default,
    aten.resize_as.default,
}
# The ops that give their first operand with some elements replaced.
_UPDATES = {aten.index_put, aten.scatter, aten.select_scatter, aten.slice_scatter}


def _lower_pin(tensor: Any, order: Sequence[int]) -> Any:
    sizes, source = tensor.get_size(), V.graph.current_node.args[0]
    strides = ir.FlexibleLayout.fill_ordered(sizes, order[::-1])
    # A pin may take over the storage of what it alone reads. That was so when it was
    # made, but Inductor may since have dropped a copy in front of it.
    is_shared = is_given(source) or len(source.users) > 1 or owner(source) is not source
    # Inductor cannot copy complex numbers itself.
    if tensor.get_dtype().is_complex and (
        is_shared
        or not ir.significant_strides_equal(strides, tensor.get_stride(), sizes)
    ):
        return lowering.fallback_handler(PIN, add_to_fallback_set=False)(tensor, order)
    own = lowering.clone(tensor) if is_shared else tensor
    return ir.ExternKernel.require_exact_strides(own, strides)


lowering.register_lowering(PIN, type_promotion_kind=None)(_lower_pin)
lowering.add_needs_realized_inputs(PIN)


def owner(node: Node) -> Node:
    """The tensor whose storage `node` is a view of, or itself."""
    while True:
        view = node.args[0] if node.target is operator.getitem else node
        is_alias = isinstance(view.target, torch._ops.OpOverload) and (
            view.target.is_view or view.target is aten._unsafe_view.default
        )
        if not is_alias:
            return node
        node = view.args[0]


def _lies_as_in_eager(node: Node) -> bool:
    """Whether Inductor sees to that. A pin would keep an update from being in place."""
    if node.target is operator.getitem:
        return isinstance(node.args[0].target, torch._ops.HigherOrderOperator)
    updated = node
    while getattr(updated.target, "overloadpacket", None) in _UPDATES:
        updated = owner(updated.args[0])
    is_written = any(user.target is aten.copy_.default for user in updated.users)
    return is_given(updated) and (updated is node or is_written)


def _pin(graph: Graph, nodes: Iterable[Node]) -> None:
    for node in dict.fromkeys(map(owner, nodes)):
        tensor = value(node)
        if _lies_as_in_eager(node) or node.target is PIN or not is_tensor(node):
            continue
        # No order of dimensions describes these.
        if free_unbacked_symbols(tensor.stride()) or not (
            is_non_overlapping_and_dense_or_false(tensor)
        ):
            continue
        shapes = tensor.fake_mode.shape_env
        ranks = ir.get_stride_order(tensor.stride(), shapes)
        order = sorted(range(tensor.dim()), key=lambda dim: -ranks[dim])
        with graph.inserting_after(node):
            pin = graph.call_function(PIN, (node, order))
        with tensor.fake_mode:
            pin.meta.update(node.meta, val=torch.empty_like(tensor))
        pin.meta.pop("unbacked_bindings", None)
        node.replace_all_uses_with(pin, lambda user, pin=pin: user is not pin)


def _addressed(node: Node) -> Sequence[Node]:
    """The operands that `node` expects to lie as in eager PyTorch."""
    operands: list[Node] = node.all_input_nodes
    if node.target is aten.view.dtype:
        is_resized = node.args[1].itemsize != value(operands[0]).dtype.itemsize
        return operands if is_resized else []
    # A subgraph, such as a branch of `cond`, is compiled for eager's strides.
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        has_subgraph = any(x.op == "get_attr" and not is_tensor(x) for x in operands)
        return list(filter(is_tensor, operands)) if has_subgraph else []
    return operands[:1] if node.target in _ADDRESSING else []


def pin_addressed(graph: Graph) -> None:
    """For the joint graph: the backward graph no longer knows eager's strides."""
    _pin(graph, [operand for node in graph.nodes for operand in _addressed(node)])


def _exposed(graph: Graph) -> Iterator[Node]:
    # Inductor restores an output's order by a copy, which shares no storage.
    output = graph.output_node()
    for index in output.meta.get("user_visible_output_idxs", ()):
        if is_tensor(node := output.args[0][index]) and owner(node) is not node:
            yield node
    # PyTorch reuses cuDNN's plan for a gradient whose strides are not the plan's.
    yield from (node.args[0] for node in graph.nodes if node.target in GRADIENTS)


def pin_exposed(graph: Graph) -> None:
    """For a graph with its launches, so that no pin stands in the way of a fusion."""
    _pin(graph, list(_exposed(graph)))


def flatten_searches(graph: Graph) -> None:
    """Inductor may count the index of a whole tensor's extreme in memory's order."""
    for node in graph.nodes:
        if node.target not in (aten.argmax.default, aten.argmin.default):
            continue
        tensor = node.args[0]
        dim = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim")
        if dim is None and (rank := value(tensor).dim()) > 1:
            with graph.inserting_before(node):
                flat = call(
                    graph, aten.reshape.default, tensor, [1] * (rank - 1) + [-1]
                )
            node.update_arg(0, flat)
