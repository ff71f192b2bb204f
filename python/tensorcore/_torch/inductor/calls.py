"""A compiled function in Inductor's IR, and its call in the generated code.

The generated code calls the `Function` directly, so the dispatcher adds no host
overhead. It also embeds the MLIR, so it can run from Inductor's cache without a graph.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch.fx import Node

from tensorcore._runtime.function import Function
from tensorcore._torch.graph.nodes import fake_value
from tensorcore._torch.graph.sizes import Layout, same_shape
from tensorcore._torch.importer.function import Translation
from tensorcore._torch.inductor import functions

_IMPORT = f"from {functions.__name__} import load as tensorcore_load"


class _Result(ir.InputsKernel):
    """A buffer that Inductor allocates just before the call that fills it.

    If the call mutated an empty tensor instead, that tensor might be allocated in an
    earlier CUDA graph.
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
    """The call of a compiled function, with a buffer for each result."""

    def __init__(self, translation: Translation, inputs: list[Any]) -> None:
        region = translation.region
        self._device = region.device
        nothing = ir.NoneLayout(device=self._device)
        symbols = tuple(translation.symbols)
        super().__init__(None, nothing, self.unwrap_storage(inputs), symbols)
        text, options = translation.source, translation.options
        self._load = f"tensorcore_load({text!r}, {options!r})._launch"
        V.graph.register_operation(self)
        self.results = [_Result(self, self._stored(x)) for x in translation.results]
        written = (self.inputs[region.inputs.index(x)] for x in region.writes)
        self._mutations = [ir.MutationOutput(nothing, x, self) for x in written]

    def _stored(self, layout: Layout) -> Any:
        sizes, strides = (
            ir.convert_shape_to_inductor([values[dim] for dim in layout.order])
            for values in (layout.sizes, layout.strides)
        )
        return ir.FixedLayout(self._device, layout.dtype, sizes, strides)

    def get_outputs(self) -> list[Any]:
        return [*self.results, *self._mutations]

    def get_device(self) -> Any:
        return self._device

    def codegen(self, wrapper: Any) -> None:
        module = wrapper
        while hasattr(module, "parent_wrapper"):
            module = module.parent_wrapper
        name = f"tensorcore_{hashlib.sha256(self._load.encode()).hexdigest()[:16]}"
        module.add_import_once(_IMPORT)
        if not module.header.contains(f"{name} = "):
            module.header.writeline(f"{name} = {self._load}")
        for result in self.results:
            # Inductor drops a buffer that nothing reads, but the kernel writes it.
            V.graph.removed_buffers.discard(result.get_name())
            wrapper.codegen_allocation(result)
        arguments = [
            *(x.codegen_reference() for x in self.inputs),
            *map(wrapper.codegen_sizevar, self.constant_args),
            *(x.codegen_reference() for x in self.results),
        ]
        wrapper.writeline(f"{name}({', '.join(arguments)})")


def _permute(tensor: Any, order: Sequence[int]) -> Any:
    return tensor if list(order) == sorted(order) else lowering.permute(tensor, order)


def _as_argument(tensor: Any, layout: Layout) -> Any:
    """Puts `tensor` in memory with the strides that the function was compiled for."""
    strides = ir.convert_shape_to_inductor(layout.strides)
    tensor = ir.ExternKernel.require_exact_strides(tensor, strides)
    for dim in layout.broadcast:
        tensor = ir.SliceView.create(tensor, dim, 0, 1)
    if list(layout.order) != sorted(layout.order):
        tensor = ir.PermuteView.create(tensor, layout.order)
    return ir.ExternKernel.realize_input(tensor)


class Launch:
    """The compiled function of a region, as a node that Inductor can lower."""

    def __init__(self, translation: Translation, function: Function) -> None:
        # Holding the function lets the generated code load it with no second compile.
        self.translation, self.function = translation, function

    def add_node(self, inputs: Sequence[Node], like: Node) -> Node:
        """Adds the node, whose items are the region's results and then its writes."""
        region = self.translation.region
        fakes = [*map(fake_value, (*region.results, *region.writes.values()))]

        def tensorcore_launch(*tensors: Any) -> Any:
            return self._lower(tensors)

        vars(tensorcore_launch).update(
            _inductor_lowering_function=True,
            # Inductor calls this again whenever the strides of an input change.
            _inductor_lowering_output_metadata_fn=lambda *_: fakes,
            launch=self,
        )
        node = like.graph.call_function(tensorcore_launch, tuple(inputs))
        node.meta.update(like.meta, val=fakes)
        return node

    def _lower(self, tensors: Sequence[Any]) -> list[Any]:
        translation, region = self.translation, self.translation.region
        call = _Call(translation, [*map(_as_argument, tensors, translation.inputs)])
        results = [
            _permute(ir.TensorBox.create(x), [*map(y.order.index, sorted(y.order))])
            for x, y in zip(call.results, translation.results, strict=True)
        ]
        # The graph's copy of such a result into its input then copies nothing.
        for input, value in region.writes.items():
            written, shape = (
                tensors[region.inputs.index(input)],
                fake_value(value).shape,
            )
            is_alike = same_shape(fake_value(input).shape, shape)
            results.append(written if is_alike else lowering.view(written, list(shape)))
        return results
