"""A region as a launch: how its operands and results lie."""

import math
from collections.abc import Sequence
from typing import Any

from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch.fx import Node

from tensorcore._torch.contraction.aten import Read
from tensorcore._torch.contraction.region import Region
from tensorcore._torch.contraction.source import source
from tensorcore._torch.graph.nodes import base, is_given, value
from tensorcore._torch.graph.placement import Placement
from tensorcore._torch.inductor.calls import BaseLaunch, Layout, expressions
from tensorcore._torch.inductor.functions import Options

# The key in a node's `meta` that asks for its channels to be stored last.
CHANNELS_LAST = "tensorcore_channels_last"


def _dense(node: Node, groups: Placement) -> Layout:
    shape = expressions(value(node).shape)
    sizes = [math.prod(shape[dim] for dim in dims) for dims in groups]
    return Layout.dense(sizes, value(node).dtype)


def _flat_order(node: Node, groups: Placement) -> list[int]:
    """All dimensions, of which those in no group have a size of 1 and come first."""
    listed = [dim for dims in groups for dim in dims]
    return [dim for dim in range(value(node).dim()) if dim not in listed] + listed


class Launch(BaseLaunch):
    def __init__(self, region: Region, options: Options) -> None:
        self.region, self._reads = region, region.reads
        results = [_dense(r, region.members[r]) for r in region.results]
        super().__init__(list(map(self._guess, self._reads)), results, options)

    @property
    def inputs(self) -> list[Node]:
        return [read.node for read in self._reads]

    def _source(self, inputs: list[Layout]) -> str:
        arrays = [[x.array for x in layouts] for layouts in (inputs, self._results)]
        return source(self.region, *arrays)

    def _is_matrix(self, read: Read) -> bool:
        """A product takes its operands in either order, and all else has a best one."""
        contraction = self.region.contraction
        return not contraction.is_convolution and read in contraction.operands

    def _guess(self, read: Read) -> Layout:
        dense = _dense(read.node, read.groups)
        given = self._is_matrix(read) or is_given(base(read.node))
        if not given or any(len(dims) > 1 for dims in read.groups):
            return dense
        strides = expressions(value(read.node).stride())
        return Layout(dense.sizes, [strides[d] for (d,) in read.groups], dense.dtype)

    def _arrange(self, read: Read, tensor: Any, likely: Layout) -> Any:
        """What is in memory stays as it lies. The rest is made in the best order."""
        order = outermost_first = _flat_order(read.node, read.groups)
        if self._is_matrix(read):
            hints = V.graph.sizevars.optimization_hints(likely.strides)
            outermost_first = sorted(order, key=lambda dim: -hints[dim])
        tensor = ir.ExternKernel.realize_input(tensor)
        if isinstance(tensor.get_layout(), ir.FlexibleLayout):
            ranks = [outermost_first[::-1].index(dim) for dim in range(len(order))]
            tensor = ir.ExternKernel.require_stride_order(tensor, ranks)
        if order != sorted(order):
            tensor = ir.PermuteView.create(tensor, order)
        sizes = ir.convert_shape_to_inductor(likely.sizes)
        tensor = ir.ExternKernel.realize_input(ir.View.create(tensor, sizes))
        ir.as_storage_and_layout(tensor, freeze=True)
        return tensor

    def _restore(self, node: Node, buffer: Any) -> Any:
        order = _flat_order(node, self.region.members[node])
        shape = ir.convert_shape_to_inductor(value(node).shape)
        split = lowering.view(buffer, [shape[dim] for dim in order])
        return lowering.permute(split, [order.index(d) for d in range(len(order))])

    def _lower(self, tensors: Sequence[Any]) -> list[Any]:
        # Inductor looks for convolutions to fill this set, and no longer finds them.
        if self.region.contraction.is_convolution:
            V.graph.nodes_prefer_channels_last.update(
                n for n in V.graph.current_node.graph.nodes if CHANNELS_LAST in n.meta
            )
        inputs = list(map(self._arrange, self._reads, tensors, self._likely))
        return list(map(self._restore, self.region.results, self._call(inputs)))
