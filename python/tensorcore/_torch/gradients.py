"""Hands a gradient from one graph to the next with its rows padded.

A graph break may part a linear layer from its loss. The gradient of 50257 logits then
has misaligned rows, and the layer's two GEMMs would need a copy of it. A gradient may
have any strides, so the layer's graph asks for aligned rows, and the loss's graph
writes them. PyTorch copies a gradient whose strides are not those that were asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.schemas import MemoryFormatMeta, PlainTensorMeta
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import aten, fake_value, is_tensor
from tensorcore._torch.graph.sizes import ROW_ALIGNMENT, row_major, size_of

# The entry in the `meta` of a gradient that has the strides its reader asks for.
WANTED_STRIDES = "tensorcore_wanted_strides"
# A smaller gradient is copied in about the time of a launch.
_MIN_BYTES = 1 << 22

_Sizes = tuple[int, ...]


def _pad_rows(tensor: torch.Tensor) -> _Sizes:
    unit = ROW_ALIGNMENT // tensor.itemsize
    return tuple(row_major([*tensor.shape[:-1], -(-tensor.shape[-1] // unit) * unit]))


def _restride(tensor: torch.Tensor, strides: _Sizes) -> torch.Tensor:
    """Another fake tensor like `tensor`."""
    with tensor.fake_mode:
        return tensor.new_empty_strided(tensor.shape, strides)


def _readers(node: Node) -> Iterator[object]:
    """The targets of the ops that read `node`, behind the views that keep its rows."""
    for user in node.users:
        if user.target is aten.permute.default or (
            user.target in (aten.view.default, aten.reshape.default)
            and fake_value(node).is_contiguous()
            and fake_value(user).shape[-1:] == fake_value(node).shape[-1:]
        ):
            yield from _readers(user)
        else:
            yield user.target


def _gains_by_padding(tangent: Node) -> bool:
    tensor = fake_value(tangent)
    if tensor._has_symbolic_sizes_strides or nodes.count_bytes(tangent) < _MIN_BYTES:
        return False
    return (
        tensor.dtype in (torch.float16, torch.bfloat16)
        and tensor.is_contiguous()
        and tensor.shape[-1] > ROW_ALIGNMENT
        and _pad_rows(tensor) != tensor.stride()
        # The sum is the gradient of a bias.
        and set(_readers(tangent)) - {aten.sum.dim_IntList} == {aten.mm.default}
    )


def _find_wanted(inputs: Sequence[Any]) -> dict[_Sizes, _Sizes]:
    """The padded strides that the graphs which made `inputs` ask for, by sizes."""
    wanted = {}
    for x in inputs:
        maker = getattr(getattr(x, "grad_fn", None), "_forward_cls", None)
        # A user's own `autograd.Function` has no such metadata.
        metadata = getattr(maker, "metadata", None)
        for meta in getattr(metadata, "subclass_tangent_meta", ()):
            strides = getattr(meta.memory_format, "stride", None)
            is_own = strides and meta.memory_format.size == x.shape
            if is_own and strides == _pad_rows(x) != x.stride():
                wanted[tuple(x.shape)] = strides
    return wanted


class Handover:
    """The padded gradients that one graph of Dynamo's reads and writes."""

    def __init__(
        self,
        module: GraphModule,
        inputs: Sequence[Any],
        obstacle: Callable[[torch.device], str],
    ) -> None:
        reason = getattr(module, "compile_subgraph_reason", None)
        # After the last graph, eager PyTorch makes the gradient, and pads nothing.
        self._is_continued = bool(reason and reason.graph_break)
        self._obstacle = obstacle
        self._written = _find_wanted(inputs)
        # The tangents of the joint graph, and the strides of some by their names.
        self._tangents: list[Node] = []
        self._read: dict[str, _Sizes] = {}
        # What the compiled graphs depend on, for PyTorch's caches.
        self.key = (self._is_continued, sorted(self._written.items()))

    def choose(self, joint: Graph) -> None:
        """Finds the gradients that this graph should ask to have padded.

        The pass runs on subgraphs first, so the outermost graph has the last word.
        """
        inputs = joint.find_nodes(op="placeholder")
        self._tangents = [x for x in inputs if x.name.startswith("tangents_")]
        self._read = {
            node.name: _pad_rows(fake_value(node))
            for node in filter(is_tensor, self._tangents)
            if self._is_continued
            and not self._obstacle(fake_value(node).device)
            and _gains_by_padding(node)
        }

    def ask(self) -> None:
        """Tells PyTorch of those strides, while the forward graph is compiled."""
        metas = TracingContext.get().fw_metadata.subclass_tangent_meta
        # A tensor subclass has several tangents.
        if [type(meta) for meta in metas] != [PlainTensorMeta] * len(self._tangents):
            self._read = {}
        for node, meta in zip(self._tangents, metas, strict=False):
            if strides := self._read.get(node.name):
                meta.memory_format = MemoryFormatMeta(fake_value(node).shape, strides)

    def apply(self, backward: Graph, inputs: Sequence[Any]) -> list[Any]:
        """Marks the backward graph's gradients, and returns its example inputs."""
        inputs = list(inputs)
        for index, node in enumerate(backward.find_nodes(op="placeholder")):
            if strides := self._read.get(node.name):
                inputs[index] = node.meta["val"] = _restride(inputs[index], strides)
        for node in filter(is_tensor, backward.output_node().all_input_nodes):
            sizes = tuple(map(size_of, fake_value(node).shape))
            if len(node.users) == 1 and sizes in self._written:
                node.meta[WANTED_STRIDES] = self._written[sizes]
        return inputs


def keep_strides(node: Node) -> None:
    """Keeps Inductor from copying a padded result back to eager's layout."""
    node.meta["val"] = _restride(fake_value(node), node.meta[WANTED_STRIDES])
    output = node.graph.output_node()
    for index, result in enumerate(output.args[0]):
        if result is node:
            output.meta["original_output_strides"][index] = node.meta[WANTED_STRIDES]
