"""Chooses the pointwise ops for a contraction's epilogue, by memory traffic."""

import contextlib

from torch.fx import Node

from tensorcore._torch.contraction import pointwise
from tensorcore._torch.contraction.aten import Contraction
from tensorcore._torch.contraction.region import (
    FusedRegion,
    element_bytes,
    is_materialized,
    placed_operands,
)
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph import placement as places
from tensorcore._torch.graph.nodes import (
    DeclinedError,
    fake_value,
    is_pointwise,
    is_view,
)
from tensorcore._torch.graph.placement import Placement

# More ops than this would not fit in an epilogue.
_MAX_CANDIDATES = 96


def _place(node: Node, known: dict[Node, Placement]) -> Placement | None:
    """The placement of a pointwise op or view, if its `known` operands agree on it."""
    source = next(operand for operand in node.all_input_nodes if operand in known)
    if is_view(node):
        return places.of_view(node, known[source])
    if not places.same_shape(fake_value(source).shape, fake_value(node).shape):
        return None
    with contextlib.suppress(DeclinedError):
        operands = placed_operands(node, known[source])
        if all(known.get(operand, placed) == placed for operand, placed in operands):
            return known[source]
    return None


def _candidates(contraction: Contraction) -> dict[Node, Placement]:
    """The nodes that depend elementwise on the result, in the graph's order."""
    known = {contraction.node: contraction.placement}
    # The epilogue cannot read a node that depends on the result in any other way.
    blocked: set[Node] = set()
    node, last = contraction.node.next, max(contraction.node.users)
    # The scan stops at a mutation, which may overwrite the contraction's operands.
    while not nodes.mutates(node) and len(known) < _MAX_CANDIDATES:
        if not blocked.isdisjoint(node.all_input_nodes):
            blocked.add(node)
        elif not known.keys().isdisjoint(node.all_input_nodes):
            is_fusible = is_view(node) or node.target in pointwise.OPS
            if is_fusible and (placement := _place(node, known)) is not None:
                known[node] = placement
                last = max([last, *node.users])
            else:
                blocked.add(node)
        if node is last:
            break
        node = node.next
    return known


def _traffic(region: FusedRegion, candidates: list[Node]) -> int:
    """The bytes per element that the epilogue and Inductor's later kernels move."""
    members = region.members
    written = sum(map(element_bytes, region.results))
    # Inductor reads a result again in each kernel that consumes it.
    reread = sum(
        element_bytes(result)
        for result in region.results
        if not is_materialized(result)
        or any(is_pointwise(r) and r not in members for r in nodes.readers(result))
    )
    unfused = sum(
        element_bytes(c) for c in candidates if c not in members and is_materialized(c)
    )
    # An extra that Inductor would not have stored costs a write and a read.
    forced = sum(
        2 * element_bytes(node)
        for node, placement in region.extras
        if region.is_full_size(placement)
        and is_pointwise(node)
        and not is_materialized(node)
    )
    return written + reread + unfused + forced


def _build(contraction: Contraction, members: dict[Node, Placement]) -> FusedRegion:
    try:
        return FusedRegion(contraction, members, recompute=True)
    except DeclinedError:
        return FusedRegion(contraction, members, recompute=False)


def unfused_region(contraction: Contraction) -> FusedRegion:
    return _build(contraction, {contraction.node: contraction.placement})


def fused_region(contraction: Contraction) -> FusedRegion:
    """Fuses each candidate, with its ancestors, unless that adds memory traffic."""
    known = _candidates(contraction)
    candidates = [node for node in known if not is_view(node)]
    ancestors: dict[Node, set[Node]] = {}
    for node in known:
        before = (ancestors.get(operand, ()) for operand in node.all_input_nodes)
        ancestors[node] = {node}.union(*before)

    best = unfused_region(contraction)
    for node in candidates[1:]:
        wanted = ancestors[node].union(best.members)
        members = {c: known[c] for c in candidates if c in wanted}
        with contextlib.suppress(DeclinedError):
            trial = _build(contraction, members)
            if _traffic(trial, candidates) <= _traffic(best, candidates):
                best = trial
    return best
