"""Choosing the pointwise ops that join a contraction, by the bytes that move."""

import contextlib

from torch.fx import Node

from tensorcore._torch.contraction import pointwise
from tensorcore._torch.contraction.aten import Contraction
from tensorcore._torch.contraction.region import (
    Region,
    is_stored,
    placed_operands,
    width,
)
from tensorcore._torch.graph import placement as places
from tensorcore._torch.graph.nodes import (
    DeclinedError,
    is_pointwise,
    is_view,
    mutates,
    readers,
    value,
)
from tensorcore._torch.graph.placement import Placement

# More would not fit in an epilogue.
_MAX_CANDIDATES = 96


def _place(node: Node, known: dict[Node, Placement]) -> Placement | None:
    """That of a pointwise op or a view whose operands in `known` all agree on it."""
    source = next(operand for operand in node.all_input_nodes if operand in known)
    if is_view(node):
        return places.of_view(node, known[source])
    old, new = value(source).shape, value(node).shape
    if len(old) != len(new) or not all(map(places.same, old, new)):
        return None
    with contextlib.suppress(DeclinedError):
        operands = placed_operands(node, known[source])
        if all(known.get(operand, own) == own for operand, own in operands):
            return known[source]
    return None


def _candidates(contraction: Contraction) -> dict[Node, Placement]:
    """What follows from the result element by element, in the graph's order."""
    known = {contraction.node: contraction.placement}
    # What depends on the result in another way cannot be read while it is computed.
    later: set[Node] = set()
    node, last = contraction.node.next, max(contraction.node.users)
    # Past a mutation, the operands may no longer hold what they held.
    while not mutates(node) and len(known) < _MAX_CANDIDATES:
        if not later.isdisjoint(node.all_input_nodes):
            later.add(node)
        elif not known.keys().isdisjoint(node.all_input_nodes):
            joins = is_view(node) or node.target in pointwise.OPS
            if joins and (placement := _place(node, known)) is not None:
                known[node] = placement
                last = max([last, *node.users])
            else:
                later.add(node)
        if node is last:
            break
        node = node.next
    return known


def _traffic(region: Region, candidates: list[Node]) -> int:
    """The bytes for each element that move after the product, ours and Inductor's."""
    members = region.members
    written = sum(map(width, region.results))
    # Inductor reads a result again for each kernel that goes on from it.
    reread = sum(
        width(result)
        for result in region.results
        if not is_stored(result)
        or any(is_pointwise(r) and r not in members for r in readers(result))
    )
    left = sum(width(c) for c in candidates if c not in members and is_stored(c))
    forced = sum(
        2 * width(node)
        for node, placement in region.extras
        if region.is_whole(placement) and is_pointwise(node) and not is_stored(node)
    )
    return written + reread + left + forced


def _build(contraction: Contraction, members: dict[Node, Placement]) -> Region:
    try:
        return Region(contraction, members, recompute=True)
    except DeclinedError:
        return Region(contraction, members, recompute=False)


def alone(contraction: Contraction) -> Region:
    return _build(contraction, {contraction.node: contraction.placement})


def grow(contraction: Contraction) -> Region:
    """Each op joins, with those that lead to it, unless more bytes would then move."""
    known = _candidates(contraction)
    candidates = [node for node in known if not is_view(node)]
    leading: dict[Node, set[Node]] = {}
    for node in known:
        before = (leading.get(operand, ()) for operand in node.all_input_nodes)
        leading[node] = {node}.union(*before)

    best = alone(contraction)
    for node in candidates[1:]:
        wanted = leading[node].union(best.members)
        with contextlib.suppress(DeclinedError):
            trial = _build(
                contraction, {c: known[c] for c in candidates if c in wanted}
            )
            if _traffic(trial, candidates) <= _traffic(best, candidates):
                best = trial
    return best
