"""Hides our layouts from any op that could tell them from eager PyTorch's.

A convolution writes channels-last, and the ops that follow it inherit that layout, in
our regions and in Inductor's kernels. Where strides or shared storage are observable,
the tensor that owns the storage is pinned to its eager layout, so its views match too.
"""

import heapq
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import Graph, Node, map_arg
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import (
    SDPA_BACKWARD,
    SDPA_CORNERS,
    aten,
    fake_value,
    is_graph_input,
    is_tensor,
    owner,
)
from tensorcore._torch.graph.sizes import Layout, same_size

# The ops that address the storage of their first operand.
_ADDRESSING = {
    aten.as_strided.default,
    aten.as_strided_copy.default,
    aten.as_strided_scatter.default,
    aten.resize.default,
    aten.resize_as.default,
}
# The ops that return their first operand with some elements replaced.
_UPDATES = {aten.index_put, aten.scatter, aten.select_scatter, aten.slice_scatter}


def _empty(tensor: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
    return torch.empty_permuted(
        tensor.shape, order, dtype=tensor.dtype, device=tensor.device
    )


def _copy(tensor: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
    """Makes a dense copy whose dimensions are stored in `order`, outermost first."""
    return _empty(tensor, order).copy_(tensor)


# A pin fixes the strides of a tensor.
torch.library.custom_op("tensorcore::pin", _copy, mutates_args=()).register_fake(_empty)
PIN = torch.ops.tensorcore.pin.default


def _lower_pin(tensor: Any, order: Sequence[int]) -> Any:
    sizes, source = tensor.get_size(), V.graph.current_node.args[0]
    strides = ir.FlexibleLayout.fill_ordered(sizes, order[::-1])
    # A pin may reuse its operand's storage only if it is the sole reader. It was when
    # it was inserted, but Inductor may since have removed a copy in front of it.
    is_view = owner(source) is not source
    is_shared = is_view or is_graph_input(source) or len(source.users) > 1
    # Inductor cannot copy complex numbers itself.
    if tensor.get_dtype().is_complex and (
        is_shared
        or not ir.significant_strides_equal(strides, tensor.get_stride(), sizes)
    ):
        return lowering.fallback_handler(PIN, add_to_fallback_set=False)(tensor, order)
    unshared = lowering.clone(tensor) if is_shared else tensor
    return ir.ExternKernel.require_exact_strides(unshared, strides)


lowering.register_lowering(PIN, type_promotion_kind=None)(_lower_pin)
lowering.add_needs_realized_inputs(PIN)


def _keeps_eager_layout(node: Node) -> bool:
    """Whether Inductor keeps eager's layout. A pin would block an in-place update."""
    if node.target is operator.getitem:
        op = node.args[0]
        is_higher_order = isinstance(op.target, torch._ops.HigherOrderOperator)
        return is_higher_order or nodes.is_launch(op)
    updated = node
    while getattr(updated.target, "overloadpacket", None) in _UPDATES:
        updated = owner(updated.args[0])
    is_written = any(user.target is aten.copy_.default for user in updated.users)
    return is_graph_input(updated) and (updated is node or is_written)


def _pin(graph: Graph, tensors: Iterable[Node]) -> None:
    for node in dict.fromkeys(map(owner, tensors)):
        tensor = fake_value(node)
        if _keeps_eager_layout(node) or node.target is PIN or not is_tensor(node):
            continue
        # A pin takes an order of dimensions, which describes only dense layouts.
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
    """The operands that `node` expects to have eager PyTorch's strides."""
    operands: list[Node] = node.all_input_nodes
    if node.target is aten.view.dtype:
        is_resized = node.args[1].itemsize != fake_value(operands[0]).dtype.itemsize
        return operands if is_resized else []
    # A subgraph, such as a branch of `cond`, is compiled for eager's strides.
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        has_subgraph = any(x.op == "get_attr" and not is_tensor(x) for x in operands)
        return list(filter(is_tensor, operands)) if has_subgraph else []
    return operands[:1] if node.target in _ADDRESSING else []


def pin_addressed(graph: Graph) -> None:
    """Pins tensors whose storage an op addresses.

    This runs on the joint graph, because the backward graph has lost eager's strides.
    """
    _pin(graph, [operand for node in graph.nodes for operand in _addressed(node)])


def _visible(graph: Graph) -> list[Node]:
    """The outputs that the caller gets, as opposed to those saved for backward."""
    output = graph.output_node()
    results = torch.utils._pytree.tree_leaves(output.args)
    indices = output.meta.get("user_visible_output_idxs", range(len(results)))
    return [results[index] for index in indices if is_tensor(results[index])]


def _is_storage_seen(node: Node) -> bool:
    return node in _visible(node.graph) or any(
        nodes.mutates(user)
        or _addressed(user)
        or (owner(user) is owner(node) and _is_storage_seen(user))
        for user in node.users
    )


def remove_restrides(graph: Graph) -> None:
    """Removes each pin whose `as_strided` only sets the strides of size-1 dimensions.

    Pooling to one pixel ends in such an op, which would otherwise end a region.
    """
    for pin in graph.find_nodes(op="call_function", target=PIN):
        view, *others = pin.users or [pin]
        if others or view.target is not aten.as_strided.default:
            continue
        old, new = fake_value(pin), fake_value(view)
        before, after = Layout.of(old), Layout.of(new)
        if (
            (before.sizes, before.order) == (after.sizes, after.order)
            and before.stored_strides == after.stored_strides
            and not after.broadcast
            and same_size(new.storage_offset(), 0)
            and not _is_storage_seen(view)
        ):
            view.replace_all_uses_with(pin.args[0])
            graph.erase_node(view)
            graph.erase_node(pin)


def find_observed(graph: Graph) -> set[Node]:
    """The tensors that must keep eager's layout, which owners stand for."""
    is_subgraph = "user_visible_output_idxs" not in graph.output_node().meta
    # Eager's layout is the best one, except around a convolution.
    if is_subgraph or not any(map(nodes.is_convolution, graph.nodes)):
        return set(graph.nodes)
    observed = _visible(graph)
    # PyTorch's backward kernels expect the strides that its forward kernels saw.
    for node in graph.nodes:
        if node.target in SDPA_CORNERS or node.target in SDPA_BACKWARD:
            observed += [*node.all_input_nodes, *node.users]
        elif node.target is PIN:
            observed.append(node.args[0])
    return {owner(node) for node in observed if is_tensor(node)}


def _strides(fakes: Any) -> list[Any]:
    leaves = torch.utils._pytree.tree_leaves(fakes)
    return [Layout.of(x).strides for x in leaves if isinstance(x, torch.Tensor)]


def propagate(
    node: Node, order: Sequence[int], follows: Callable[[Node], bool]
) -> None:
    """Gives `node` another order in memory, and updates the nodes that `follows` it.

    Inductor lays a tensor out as its fake value says, and a later region expects that.
    """
    with V.fake_mode:
        node.meta["val"] = _empty(fake_value(node), order)
        pending, seen = sorted(node.users), set()
        while pending:
            user = heapq.heappop(pending)
            is_op = isinstance(user.target, torch._ops.OpOverload)
            if (
                user in seen
                or not (is_op or user.target is operator.getitem)
                or not follows(user)
                or user.is_impure()
                or user.meta.get("unbacked_bindings")
                or any("val" not in x.meta for x in user.all_input_nodes)
            ):
                continue
            seen.add(user)
            arguments, keywords = map_arg((user.args, user.kwargs), fake_value)
            with torch._dispatch.python.enable_python_dispatcher():
                fake = user.target(*arguments, **keywords)
            if _strides(fake) != _strides(fake_value(user)):
                user.meta["val"] = fake
                for later in user.users:
                    heapq.heappush(pending, later)


def _exposed(graph: Graph) -> Iterator[Node]:
    # Inductor restores an output's order by a copy, which shares no storage.
    yield from (node for node in _visible(graph) if owner(node) is not node)
    # PyTorch reuses cuDNN's plan for a gradient whose strides are not the plan's.
    yield from (node.args[0] for node in graph.nodes if node.target in SDPA_BACKWARD)


def pin_exposed(graph: Graph) -> None:
    """Pins tensors whose layout the caller or a backward kernel can see.

    This runs after partitioning, so that no pin blocks a fusion.
    """
    _pin(graph, list(_exposed(graph)))


def flatten_argmax(graph: Graph) -> None:
    """Flattens the operand of a full argmax or argmin.

    Inductor may otherwise return an index in memory order, not in logical order.
    """
    for node in graph.nodes:
        if node.target not in (aten.argmax.default, aten.argmin.default):
            continue
        tensor = node.args[0]
        dim = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim")
        if dim is None and (rank := fake_value(tensor).dim()) > 1:
            shape = [1] * (rank - 1) + [-1]
            with graph.inserting_before(node):
                flat = nodes.call(graph, aten.reshape.default, tensor, shape)
            node.update_arg(0, flat)
