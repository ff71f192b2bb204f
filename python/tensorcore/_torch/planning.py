"""Cuts a graph into regions, around the nodes that stay with Inductor.

The work alternates between the two compilers, in stages. Inductor has the even ones,
and each odd one is a region. A contraction or a reduction goes to the first stage that
has its operands. A light op goes with its producers, unless it moves fewer bytes for
each reader to compute it again. Nothing here decides what fuses within a region.
"""

import collections
import operator
import sys
from collections.abc import Container, Iterator, Mapping

import torch
from torch._inductor import lowering
from torch.fx import Graph, Node

from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import aten, fake_value, is_tensor
from tensorcore._torch.graph.region import Region
from tensorcore._torch.graph.sizes import Layout
from tensorcore._torch.importer.rules import Kind
from tensorcore._torch.memory import Timeline, is_training

# The stage of what is there before a segment starts, and of what runs after it.
_BEFORE, _AFTER = -1, sys.maxsize - 1

_PLACED = (Kind.CONTRACTION, Kind.REDUCTION)


def _is_barrier(node: Node) -> bool:
    """Whether no work may move past `node`.

    Moving past a collective would be right, but would keep it from overlapping.
    """
    return (
        nodes.mutates(node)
        or torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        or "c10d" in getattr(node.target, "namespace", "")
        or node.target is torch.ops.higher_order.with_effects
        or node.target is torch.ops.higher_order.triton_kernel_wrapper_mutation
        or node.op == "output"
    )


def _segments(graph: Graph, ours: Container[Node]) -> Iterator[list[Node]]:
    segment: list[Node] = []
    for node in graph.nodes:
        if node not in ours and _is_barrier(node):
            yield segment
            segment = []
        elif not nodes.is_graph_input(node):
            segment.append(node)


class _Segment:
    """Plans the nodes between two barriers."""

    def __init__(self, members: list[Node], kinds: Mapping[Node, Kind]) -> None:
        self._members = dict.fromkeys(members)
        self._kinds = {node: kinds[node] for node in members if node in kinds}
        # The first stage in which each node can run.
        self._first: dict[Node, int] = {}
        # For a node that readers compute again, the tensors that they then read, with
        # the bytes that each costs.
        self._sources: dict[Node, dict[Node, int]] = {}
        # The stages that compute each node, and the region that shares it with others.
        self.stages: dict[Node, set[int]] = {}
        self._shared: dict[Node, int] = {}
        # The saved inputs that steps overwrite, and the nodes that start a region.
        self.donations: dict[Node, Node] = {}
        self._cuts: set[Node] = set()
        if is_training(members[0].graph):
            timeline = Timeline(members, self._has_buffer)
            timeline.donate(lambda node: self._kinds.get(node) is Kind.LIGHT)
            self.donations = timeline.donations
            self._cuts = timeline.find_cuts(self._is_contraction)
        self._order()
        self._assign()

    def _operands(self, node: Node) -> list[Node]:
        """A region works out sizes by itself, so it needs only the tensors."""
        operands: list[Node] = node.all_input_nodes
        if node in self._kinds:
            return [operand for operand in operands if nodes.tensors_of(operand)]
        return operands

    def _is_stored(self, node: Node) -> bool:
        """Whether `node` has a reader that neither compiler can fuse it into."""
        for user in node.users:
            kind = self._kinds.get(user)
            if kind is Kind.VIEW:
                is_stored = self._is_stored(user)
            elif kind or user not in self._members:
                is_stored = kind in (None, Kind.CONTRACTION)
            else:
                is_stored = (
                    user.target not in lowering.lowerings
                    or user.target in lowering.needs_realized_inputs
                )
            if is_stored:
                return True
        return False

    def _has_buffer(self, node: Node) -> bool:
        kind = self._kinds.get(node)
        is_light = kind is Kind.LIGHT or (kind is None and nodes.is_pointwise(node))
        return not is_light or self._is_stored(node)

    def _cost(self, node: Node) -> int:
        """The bytes that one more reader costs: a read, and perhaps the write."""
        is_there = node not in self._members or self._is_stored(node)
        return nodes.count_bytes(node) * (1 if is_there else 2)

    def _is_contraction(self, node: Node) -> bool:
        is_item = node.target is operator.getitem
        return self._kinds.get(node) is Kind.CONTRACTION and not is_item

    def _order(self) -> None:
        latest = 1
        for node in self._members:
            kind, operands = self._kinds.get(node), self._operands(node)
            stage = max(
                (self._first.get(x, _BEFORE) for x in operands), default=_BEFORE
            )
            if kind is None:
                stage += stage % 2
            elif kind in _PLACED and node.target is not operator.getitem:
                # Running early would lengthen lifetimes, and undo checkpointing.
                stage = latest = max(stage | 1, latest + 2 * (node in self._cuts))
            elif kind in (Kind.VIEW, Kind.LIGHT):
                sources: dict[Node, int] = {}
                for x in operands:
                    known = self._sources.get(x)
                    sources |= {x: self._cost(x)} if known is None else known
                if kind is Kind.VIEW or sum(sources.values()) < self._cost(node):
                    self._sources[node] = sources
            self._first[node] = stage

    def _assign(self) -> None:
        readers: dict[Node, set[int]] = collections.defaultdict(set)
        for node in reversed(self._members):
            kind, home, wanted = self._kinds.get(node), self._first[node], readers[node]
            if any(user not in self._members for user in node.users):
                wanted.add(_AFTER)
            if kind is None:
                stages = {home}
            elif not wanted:
                stages = set()
            elif node in self._sources and (
                kind is Kind.VIEW or not self._is_stored(node)
            ):
                stages = wanted
            else:
                if home == _BEFORE:
                    home = min(wanted) if min(wanted) < _AFTER else 1
                stages = {home}
                if node in self._sources:
                    stages |= {stage for stage in wanted if stage % 2}
                if home % 2 and wanted - stages:
                    self._shared[node] = home
            self.stages[node] = stages
            for operand in self._operands(node):
                readers[operand] |= stages

    def _list(self, last: Node, stage: int, listed: dict[Node, None]) -> None:
        """Appends `last`, after the missing operands that `stage` computes."""
        pending = [last]
        while pending:
            missing = [
                operand
                for operand in self._operands(pending[-1])
                if operand not in listed and stage in self.stages.get(operand, ())
            ]
            if missing:
                pending.append(missing[0])
            else:
                listed[pending.pop()] = None

    def regions(self, device: torch.device) -> dict[int, Region]:
        listed: dict[int, dict[Node, None]] = collections.defaultdict(dict)
        for node in self._members:
            # A node that several stages compute waits for its first reader in each.
            # Equal layers then give equal regions, which are compiled once.
            stages = self.stages[node]
            for stage in stages if len(stages) == 1 else [self._shared.get(node, 0)]:
                if stage % 2:
                    self._list(node, stage, listed[stage])
        regions = {stage: Region(device, list(own)) for stage, own in listed.items()}
        for node, stage in reversed(self._shared.items()):
            regions[stage].results.append(node)
        for region in regions.values():
            inside = set(region.nodes)
            read = (x for node in region.nodes for x in self._operands(node))
            region.inputs = [x for x in dict.fromkeys(read) if x not in inside]
        return dict(sorted(regions.items()))

    def may_write(self, stage: int, value: Node, input: Node) -> bool:
        """Whether the region `stage` can store `value` straight into `input`."""
        new, old = fake_value(value), fake_value(input)
        layout = Layout.of(old)
        others = [user for user in input.users if user not in self._members]
        copies = [user for user in others if user.op != "output"]
        return (
            (new.dtype, Layout.of(new).sizes) == (layout.dtype, layout.sizes)
            and old.device == new.device
            and layout.is_dense
            and not layout.broadcast
            and len(copies) == 1
            # No one else may read the old elements, or keep the new ones as their own.
            and all(
                self.stages[user] <= {stage} or user.target is aten.sym_size.int
                for user in input.users
                if user in self._members
            )
            and all(
                reader.target is aten.copy_.default and reader.args[0] is not value
                for reader in self._outside_readers(value)
            )
        )

    def may_donate(self, stage: int, value: Node, input: Node) -> bool:
        """Whether only the region `stage` reads `input`, and computes `value`."""
        return self.stages[value] == {stage} and all(
            self.stages.get(user) == {stage} for user in input.users
        )

    def _outside_readers(self, node: Node) -> list[Node]:
        found = [user for user in node.users if user not in self._members]
        for user in node.users:
            if user in self._members and nodes.owner(user) is nodes.owner(node):
                found += self._outside_readers(user)
        return found


def _updates(value: Node, kinds: Mapping[Node, Kind]) -> Iterator[Node]:
    """The updates of ours that Inductor would apply in place to reach `value`."""
    while kinds.get(value := nodes.owner(value)) is Kind.UPDATE:
        yield value
        if is_tensor(value.args[1]):
            yield from _updates(value.args[1], kinds)
        value = value.args[0]


class Plan:
    """The regions of a graph on one device, in the order in which they can run."""

    def __init__(
        self,
        graph: Graph,
        device: torch.device,
        kinds: Mapping[Node, Kind],
        unwritable: Container[Node],
    ) -> None:
        """`kinds` has the nodes that a region can take."""
        self.regions: list[Region] = []
        # The nodes that Inductor no longer computes.
        self.taken: set[Node] = set()
        # The updates that would copy a whole input, where Inductor would not.
        self.wasteful: list[Node] = []
        copies = graph.find_nodes(op="call_function", target=aten.copy_.default)
        writes = {x.args[0]: x.args[1] for x in copies if x.args[0].op == "placeholder"}
        aliased = nodes.find_aliased_inputs(graph)
        for members in filter(None, _segments(graph, kinds)):
            segment = _Segment(members, kinds)
            for stage, region in segment.regions(device).items():
                results = set(region.results)
                for input, value in list(writes.items()):
                    if (
                        value in results
                        and input not in unwritable
                        and input not in aliased
                        and segment.may_write(stage, value, input)
                    ):
                        region.writes[input] = writes.pop(input)
                for input, value in segment.donations.items():
                    if input not in unwritable and segment.may_donate(
                        stage, value, input
                    ):
                        region.writes[input] = value
                stored = set(region.writes.values())
                region.results = [x for x in region.results if x not in stored]
                region.inputs = list(dict.fromkeys([*region.inputs, *region.writes]))
                self.regions.append(region)
            self.taken.update(
                node for node in members if all(x % 2 for x in segment.stages[node])
            )
        for value in writes.values():
            self.wasteful += filter(self.taken.__contains__, _updates(value, kinds))
