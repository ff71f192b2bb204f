"""A region in Inductor's IR, and its call in the code that Inductor writes.

That code calls the `Function` itself, so no dispatcher adds to the host's time, and
holds its MLIR, so it runs from Inductor's cache with no graph at hand.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch.fx import Node

from tensorcore._error import Error
from tensorcore._source import Array
from tensorcore._torch import functions
from tensorcore._torch.contractions import Read
from tensorcore._torch.functions import Options
from tensorcore._torch.nodes import base, is_given, value
from tensorcore._torch.placement import Placement
from tensorcore._torch.region import Region
from tensorcore._torch.scalars import element_of
from tensorcore._torch.source import source

# The key in a node's `meta` that asks for its channels to be stored last.
CHANNELS_LAST = "tensorcore_channels_last"


class _Result(ir.InputsKernel):
    """A buffer that Inductor allocates just before the call that fills it.

    An empty tensor that the call mutates might be made in an earlier CUDA graph.
    """

    def __init__(self, call: "_Call", layout: Any) -> None:
        super().__init__(name=None, layout=layout, inputs=[])
        self._call = call
        self.name = V.graph.register_buffer(self)
        self.operation_name = call.get_operation_name()

    def get_defining_op(self) -> "_Call":
        return self._call

    def should_allocate(self) -> bool:
        return True


class _Call(ir.ExternKernel):
    def __init__(
        self, text: str, options: Options, inputs: list[Any], results: list["_Layout"]
    ) -> None:
        self._device = inputs[0].get_device()
        layout = ir.NoneLayout(device=self._device)
        super().__init__(None, layout, self.unwrap_storage(inputs))
        self._load = f"tensorcore_load({text!r}, {options!r})"
        V.graph.register_operation(self)
        self._results = [_Result(self, x.fixed(self._device)) for x in results]

    def get_outputs(self) -> list[_Result]:
        return list(self._results)

    def get_device(self) -> torch.device:
        return self._device

    def codegen(self, wrapper: Any) -> None:
        module = wrapper
        while hasattr(module, "parent_wrapper"):
            module = module.parent_wrapper
        name = f"tensorcore_{hashlib.sha256(self._load.encode()).hexdigest()[:16]}"
        module.add_import_once(
            f"from {functions.__name__} import load as tensorcore_load"
        )
        if not module.header.contains(f"{name} = "):
            module.header.writeline(f"{name} = {self._load}")
        for result in self._results:
            # Inductor drops one that nothing reads, but the kernel still writes it.
            V.graph.removed_buffers.discard(result.get_name())
            wrapper.codegen_allocation(result)
        arrays = [x.codegen_reference() for x in (*self.inputs, *self._results)]
        wrapper.writeline(f"{name}({', '.join(arrays)})")


def _expressions(sizes: Sequence[Any]) -> list[Any]:
    return [n.node.expr if isinstance(n, torch.SymInt) else n for n in sizes]


def _static(size: Any) -> int | None:
    return int(size) if getattr(size, "is_number", True) else None


@dataclass(frozen=True)
class _Layout:
    sizes: list[Any]
    strides: list[Any]
    dtype: torch.dtype

    def fixed(self, device: torch.device) -> Any:
        sizes, strides = map(ir.convert_shape_to_inductor, (self.sizes, self.strides))
        return ir.FixedLayout(device, self.dtype, sizes, strides)

    @property
    def array(self) -> Array:
        sizes, strides = [*map(_static, self.sizes)], [*map(_static, self.strides)]
        # A stride that is never used may be anything, and should not look misaligned.
        dense: int | None = 1
        for dim in reversed(range(len(sizes))):
            if sizes[dim] == 1:
                strides[dim] = dense
            size, stride = sizes[dim], strides[dim]
            dense = None if size is None or stride is None else size * stride
        return Array(tuple(sizes), element_of(self.dtype), tuple(strides))


def _dense(node: Node, groups: Placement) -> _Layout:
    shape = _expressions(value(node).shape)
    sizes = [math.prod(shape[dim] for dim in dims) for dims in groups]
    strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
    return _Layout(sizes, strides, value(node).dtype)


def _flat_order(node: Node, groups: Placement) -> list[int]:
    """All dimensions, of which those in no group have a size of 1 and come first."""
    listed = [dim for dims in groups for dim in dims]
    return [dim for dim in range(value(node).dim()) if dim not in listed] + listed


class Launch:
    """Making one raises the compiler's `Error` if it refuses the region.

    Inductor settles strides only as it lowers the graph. So the region is first
    compiled for those that are likely, and they are enforced if others are refused.
    """

    def __init__(self, region: Region, options: Options) -> None:
        self.region, self.options, self._reads = region, options, region.reads
        self._likely = [self._guess(read) for read in self._reads]
        self._results = [_dense(r, region.members[r]) for r in region.results]
        self.function = functions.untuned(self._source(self._likely), options)

    @property
    def inputs(self) -> list[Node]:
        return [read.node for read in self._reads]

    def target(self) -> Callable[..., list[Any]]:
        """What a node of the graph calls, with `inputs`."""

        def tensorcore_launch(*tensors: Any) -> list[Any]:
            return self._lower(tensors)

        vars(tensorcore_launch).update(_inductor_lowering_function=True, launch=self)
        return tensorcore_launch

    def _source(self, inputs: list[_Layout]) -> str:
        arrays = [[x.array for x in layouts] for layouts in (inputs, self._results)]
        return source(self.region, *arrays)

    def _is_matrix(self, read: Read) -> bool:
        """A product takes its operands in either order, and all else has a best one."""
        contraction = self.region.contraction
        return not contraction.is_convolution and read in contraction.operands

    def _guess(self, read: Read) -> _Layout:
        dense = _dense(read.node, read.groups)
        given = self._is_matrix(read) or is_given(base(read.node))
        if not given or any(len(dims) > 1 for dims in read.groups):
            return dense
        strides = _expressions(value(read.node).stride())
        return _Layout(dense.sizes, [strides[d] for (d,) in read.groups], dense.dtype)

    def _arrange(self, read: Read, tensor: Any, likely: _Layout) -> Any:
        """What is in memory stays as it lies. The rest is made in the best order."""
        order = outermost_first = _flat_order(read.node, read.groups)
        if self._is_matrix(read):
            hints = V.graph.sizevars.size_hints(likely.strides)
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
        text = self._source(
            [_Layout(x.get_size(), x.get_stride(), x.get_dtype()) for x in inputs]
        )
        try:
            functions.untuned(text, self.options)
        except Error:
            text = self._source(self._likely)
            inputs = [
                ir.ExternKernel.require_exact_strides(x, likely.strides)
                for x, likely in zip(inputs, self._likely, strict=True)
            ]
        call = _Call(text, self.options, inputs, self._results)
        buffers = map(ir.TensorBox.create, call.get_outputs())
        return list(map(self._restore, self.region.results, buffers))
