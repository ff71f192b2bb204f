"""The launch of a fused region: its MLIR, and the layouts of its tensors."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch.fx import Node

from tensorcore._ir import FunctionBuilder, ops
from tensorcore._torch.contraction.aten import Input
from tensorcore._torch.contraction.region import FusedRegion
from tensorcore._torch.graph.nodes import base, fake_value, is_graph_input
from tensorcore._torch.graph.placement import Placement
from tensorcore._torch.inductor.calls import Launch, Layout, expressions
from tensorcore._torch.inductor.functions import Options

# This key in a node's `meta` asks Inductor to store the tensor channels-last.
CHANNELS_LAST = "tensorcore_channels_last"


def _dense(node: Node, groups: Placement) -> Layout:
    shape = expressions(fake_value(node).shape)
    sizes = [math.prod(shape[dim] for dim in dims) for dims in groups]
    return Layout.dense(sizes, fake_value(node).dtype)


def _flat_order(node: Node, groups: Placement) -> list[int]:
    """Orders the dimensions by group. Those in no group have size 1, and go first."""
    listed = [dim for dims in groups for dim in dims]
    return [dim for dim in range(fake_value(node).dim()) if dim not in listed] + listed


class ContractionLaunch(Launch):
    def __init__(self, region: FusedRegion, options: Options) -> None:
        self.region, self._region_inputs = region, region.inputs
        results = [_dense(r, region.members[r]) for r in region.results]
        self.inputs = [input.node for input in self._region_inputs]
        expected = list(map(self._expected_layout, self._region_inputs))
        super().__init__(expected, results, options)

    def _source(self, inputs: list[Layout]) -> str:
        region, contraction = self.region, self.region.contraction
        function = FunctionBuilder(contraction.op)
        arguments = iter([function.argument(layout.type) for layout in inputs])
        outputs = [function.argument(layout.type) for layout in self._results]
        operands = [next(arguments) for _ in contraction.operands]
        scales = {name: next(arguments) for name in contraction.scales}
        dims = [f"d{axis}" for axis in range(len(contraction.placement))]
        extras = [(next(arguments), [*compress(dims, x)]) for _, x in region.extras]
        epilogue = ops.Region(region.block, region.yielded, dims, extras)
        ops.contraction(
            function,
            contraction.op,
            operands,
            outputs,
            contraction.attributes,
            scales=scales,
            epilogue=epilogue if region.needs_epilogue else None,
        )
        return function.source()

    def _is_gemm_operand(self, input: Input) -> bool:
        """A GEMM operand may be row- or column-major. Others have one best order."""
        contraction = self.region.contraction
        return not contraction.is_convolution and input in contraction.operands

    def _expected_layout(self, input: Input) -> Layout:
        dense = _dense(input.node, input.groups)
        keeps_strides = self._is_gemm_operand(input) or is_graph_input(base(input.node))
        if not keeps_strides or any(len(dims) > 1 for dims in input.groups):
            return dense
        strides = expressions(fake_value(input.node).stride())
        return Layout(dense.sizes, [strides[d] for (d,) in input.groups], dense.dtype)

    def _arrange(self, input: Input, tensor: Any, expected: Layout) -> Any:
        """Realizes an input in the best order, unless its layout is already fixed."""
        order = outermost_first = _flat_order(input.node, input.groups)
        if self._is_gemm_operand(input):
            hints = V.graph.sizevars.optimization_hints(expected.strides)
            outermost_first = sorted(order, key=lambda dim: -hints[dim])
        tensor = ir.ExternKernel.realize_input(tensor)
        if isinstance(tensor.get_layout(), ir.FlexibleLayout):
            ranks = [outermost_first[::-1].index(dim) for dim in range(len(order))]
            tensor = ir.ExternKernel.require_stride_order(tensor, ranks)
        if order != sorted(order):
            tensor = ir.PermuteView.create(tensor, order)
        sizes = ir.convert_shape_to_inductor(expected.sizes)
        tensor = ir.ExternKernel.realize_input(ir.View.create(tensor, sizes))
        ir.as_storage_and_layout(tensor, freeze=True)
        return tensor

    def _restore(self, node: Node, buffer: Any) -> Any:
        """Views a result buffer, which has the op's axes, in the shape of `node`."""
        order = _flat_order(node, self.region.members[node])
        shape = ir.convert_shape_to_inductor(fake_value(node).shape)
        split = lowering.view(buffer, [shape[dim] for dim in order])
        return lowering.permute(split, [order.index(d) for d in range(len(order))])

    def _lower(self, tensors: Sequence[Any]) -> list[Any]:
        # Inductor fills this set from the graph's convolutions, which we have replaced.
        if self.region.contraction.is_convolution:
            V.graph.nodes_prefer_channels_last.update(
                n for n in V.graph.current_node.graph.nodes if CHANNELS_LAST in n.meta
            )
        inputs = list(map(self._arrange, self._region_inputs, tensors, self._expected))
        return list(map(self._restore, self.region.results, self._call(inputs)))
