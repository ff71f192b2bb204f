"""Keeps a training graph's peak of memory at what it would be op by op.

A region holds all its inputs, results and temporaries for its whole call, while single
ops free each array as soon as it has been used. So a region ends before it would pass
that peak. The peak lies between the two passes, so only the regions near it are short.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from torch._inductor.utils import get_donated_idxs
from torch.fx import Graph, Node
from torch.utils.checkpoint import CheckpointPolicy

from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import CAST, aten, count_bytes, fake_value, is_tensor
from tensorcore._torch.graph.sizes import ROW_ALIGNMENT, Layout, same_shape, static

# The entry in the `meta` of an input that the forward pass saved. It says whether the
# backward pass may overwrite the input.
_SAVED = "tensorcore_saved"
# The entry in the `meta` of a training graph's output.
_TRAINS = "tensorcore_trains"
# A region is not worth a call of its own to save less than this.
_MIN_SAVING = 1 << 24


def is_training(graph: Graph) -> bool:
    return _TRAINS in graph.output_node().meta


def mark_training(graph: Graph, *, is_backward: bool) -> None:
    """Marks a graph, and those of its inputs that are freed after their last use."""
    graph.output_node().meta[_TRAINS] = True
    donated = get_donated_idxs() or ()
    inputs = graph.find_nodes(op="placeholder")
    # PyTorch may donate two views of one tensor, and writing one would spoil the other.
    shared = nodes.find_aliased_inputs(graph)
    for index, node in enumerate(inputs):
        if is_backward and not node.name.startswith(("primals_", "tangents_")):
            node.meta[_SAVED] = index in donated and node not in shared


def _find_activation(image: Node) -> list[Node]:
    """The pointwise ops that give `image` from one convolution, through a norm."""
    chain, sources = {image: None}, set()
    for node in (pending := [image]):
        if node.target is CAST or nodes.is_pointwise(node):
            operands = filter(is_tensor, node.all_input_nodes)
            size = fake_value(image).shape
            large = [x for x in operands if same_shape(fake_value(x).shape, size)]
            pending += [x for x in large if x not in chain]
            chain |= dict.fromkeys(large)
        else:
            sources.add(node)
    if [x.target for x in sources] != [aten.convolution.default]:
        return []
    (source,) = sources
    casts = [x for x in source.users if x.target is CAST]
    readers = {x.target for node in (source, *casts) for x in node.users}
    # The norm's gradient keeps that convolution's result anyway.
    is_normed = aten.var_mean.correction in readers
    return [node for node in chain if is_normed and node is not source]


def recompute_first_activation(joint: Graph) -> None:
    """Makes room at the peak, where Inductor's own kernels overwrite more than regions.

    The backward pass needs the first activation last, and one short kernel repeats it.
    """
    if any("recompute" in node.meta for node in joint.nodes):
        return
    for node in joint.find_nodes(op="call_function", target=aten.convolution.default):
        image = node.args[0]
        is_saved = any(
            x.target is aten.convolution_backward.default for x in image.users
        )
        is_large = count_bytes(image) >= _MIN_SAVING
        if is_saved and is_large and (chain := _find_activation(image)):
            for each in chain:
                each.meta.update(
                    recompute=CheckpointPolicy.MUST_RECOMPUTE, ac_graph_id=0
                )
            return


@dataclass
class _Buffer:
    size: int
    # The steps that make it and that last read it. An input is made at step -1.
    first: int
    last: int


class Timeline:
    """The buffers of some nodes. Each node that is stored is one step."""

    def __init__(
        self, members: Sequence[Node], is_stored: Callable[[Node], bool]
    ) -> None:
        self._steps: list[Node] = []
        self._buffers: dict[Node, _Buffer] = {}
        # The buffers from which each member is computed.
        self._reads: dict[Node, set[Node]] = {}
        # Maps a saved input to the step that can overwrite it.
        self.donations: dict[Node, Node] = {}
        for node in members:
            self._reads[node] = {
                x for operand in node.all_input_nodes for x in self._sources(operand)
            }
            if nodes.owner(node) is node and is_stored(node):
                step = len(self._steps)
                for source in self._reads[node]:
                    self._buffers[source].last = step
                self._buffers[node] = _Buffer(_own_bytes(node), step, step)
                self._steps.append(node)
        for node in [*members, *self._buffers]:
            is_kept = node not in self._reads and not _is_freed(node)
            if is_kept or any(user not in self._reads for user in node.users):
                for source in self._sources(node):
                    self._buffers[source].last = len(self._steps)

    def _sources(self, node: Node) -> set[Node]:
        if node not in self._reads and node not in self._buffers:
            self._buffers[node] = _Buffer(count_bytes(node), -1, -1)
        return {node} if node in self._buffers else self._reads[node]

    def donate(self, may_write: Callable[[Node], bool]) -> None:
        """Lets each large step overwrite an input of which it is the last reader.

        A cross-entropy's gradient thus takes the place of the logits.
        """
        for step, node in enumerate(self._steps):
            own = self._buffers[node]
            large = [x for x in self._reads[node] if self._buffers[x].size >= own.size]
            if len(large) != 1 or own.size < _MIN_SAVING or not may_write(node):
                continue
            (input,), old = large, self._buffers[large[0]]
            if (
                input.meta.get(_SAVED)
                and old.last == step
                and own.last < len(self._steps)
                and _lie_alike(input, node)
            ):
                self.donations[input] = node
                old.last, own.size = own.last, 0

    def find_cuts(self, is_contraction: Callable[[Node], bool]) -> set[Node]:
        """The contractions before which a region ends."""
        cuts: set[Node] = set()
        starts = [step for step, node in enumerate(self._steps) if is_contraction(node)]
        if not starts:
            return cuts
        peak = max(self._count_live(self._buffers.values()))
        # An epilogue's sums of blocks take up to a quarter of what its result does.
        hidden = [_Buffer(count_bytes(self._steps[x]) // 4, x, x) for x in starts]
        buffers, start = [*self._buffers.values(), *hidden], 0
        for step, end in itertools.pairwise([*starts[1:], len(self._steps)]):
            held = self._count_held(buffers, start, end)
            if (
                held > peak
                and held > self._count_held(buffers, step, end) + _MIN_SAVING
            ):
                cuts.add(self._steps[start := step])
        return cuts

    def _count_live(self, buffers: Iterable[_Buffer]) -> Iterable[int]:
        """The bytes that `buffers` take during each step."""
        changes = [0] * (len(self._steps) + 2)
        for buffer in buffers:
            changes[max(buffer.first, 0)] += buffer.size
            changes[buffer.last + 1] -= buffer.size
        return itertools.accumulate(changes)

    def _count_held(self, buffers: Iterable[_Buffer], start: int, end: int) -> int:
        """The bytes that are in use while one region runs these steps."""
        held, temporaries = 0, []
        for buffer in buffers:
            if start <= buffer.first and buffer.last < end:
                temporaries.append(buffer)
            elif buffer.first < end and start <= buffer.last:
                held += buffer.size
        return held + max(self._count_live(temporaries))


def _is_freed(node: Node) -> bool:
    return _SAVED in node.meta or not nodes.is_graph_input(node)


def _own_bytes(node: Node) -> int:
    """An op with several results has its bytes in its items."""
    return count_bytes(node) if is_tensor(node) else 0


def _lie_alike(input: Node, node: Node) -> bool:
    old, new = fake_value(input), fake_value(node)
    row = static(Layout.of(new).sizes[-1]) if new.dim() else None
    return (
        (old.dtype, old.device, count_bytes(input))
        == (new.dtype, new.device, count_bytes(node))
        and all(static(n) is not None for x in (old, new) for n in Layout.of(x).sizes)
        and old.is_contiguous()
        and new.is_contiguous()
        and row is not None
        and row * new.itemsize % ROW_ALIGNMENT == 0
    )
