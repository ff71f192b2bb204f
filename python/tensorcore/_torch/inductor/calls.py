"""A compiled function in Inductor's IR, and its call in the generated code.

The generated code calls the `Function` directly, so the dispatcher adds no host
overhead. It also embeds the MLIR, so it can run from Inductor's cache without a graph.
"""

import abc
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch._inductor import ir
from torch._inductor.virtualized import V
from torch.fx import Graph, Node

from tensorcore._error import Error
from tensorcore._ir import ShapedType
from tensorcore._torch.graph.types import mlir_type
from tensorcore._torch.inductor import functions
from tensorcore._torch.inductor.functions import Options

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

    def __init__(
        self, text: str, options: Options, inputs: list[Any], results: list["Layout"]
    ) -> None:
        self._device = inputs[0].get_device()
        layout = ir.NoneLayout(device=self._device)
        super().__init__(None, layout, self.unwrap_storage(inputs))
        self._load = f"tensorcore_load({text!r}, {options!r})._launch"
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
        module.add_import_once(_IMPORT)
        if not module.header.contains(f"{name} = "):
            module.header.writeline(f"{name} = {self._load}")
        for result in self._results:
            # Inductor drops a buffer that nothing reads, but the kernel writes it.
            V.graph.removed_buffers.discard(result.get_name())
            wrapper.codegen_allocation(result)
        arrays = [x.codegen_reference() for x in (*self.inputs, *self._results)]
        wrapper.writeline(f"{name}({', '.join(arrays)})")


def expressions(sizes: Sequence[Any]) -> list[Any]:
    """Unwraps symbolic sizes to the SymPy expressions that Inductor uses."""
    return [n.node.expr if isinstance(n, torch.SymInt) else n for n in sizes]


def _static(size: Any) -> int | None:
    return int(size) if getattr(size, "is_number", True) else None


@dataclass(frozen=True)
class Layout:
    """A tensor's sizes and strides, which are integers or SymPy expressions."""

    sizes: list[Any]
    strides: list[Any]
    dtype: torch.dtype

    @classmethod
    def dense(cls, sizes: list[Any], dtype: torch.dtype) -> Self:
        strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
        return cls(sizes, strides, dtype)

    def fixed(self, device: torch.device) -> Any:
        sizes, strides = map(ir.convert_shape_to_inductor, (self.sizes, self.strides))
        return ir.FixedLayout(device, self.dtype, sizes, strides)

    @property
    def type(self) -> ShapedType:
        sizes, strides = [*map(_static, self.sizes)], [*map(_static, self.strides)]
        # A dimension of size 1 may have any stride, which must not look misaligned.
        dense: int | None = 1
        for dim in reversed(range(len(sizes))):
            if sizes[dim] == 1:
                strides[dim] = dense
            size, stride = sizes[dim], strides[dim]
            dense = None if size is None or stride is None else size * stride
        return ShapedType(tuple(sizes), mlir_type(self.dtype), tuple(strides))


class Launch(abc.ABC):
    """A compiled function that replaces nodes of the graph.

    Inductor fixes strides only while it lowers the graph. The constructor therefore
    compiles for the `expected` input layouts, and raises `Error` if that fails. If the
    compiler later rejects the actual layouts, the expected ones are enforced.
    """

    # The nodes of the tensors that the function reads. A subclass sets this.
    inputs: list[Node]

    def __init__(
        self, expected: list[Layout], results: list[Layout], options: Options
    ) -> None:
        self._expected, self._results, self.options = expected, results, options
        self.function = functions.untuned(self._source(expected), options)

    def add_to(self, graph: Graph, like: Node, fake: Any) -> Node:
        """Adds the launch's node, with the value `fake` and the metadata of `like`."""

        def tensorcore_launch(*tensors: Any) -> Any:
            return self._lower(tensors)

        vars(tensorcore_launch).update(
            _inductor_lowering_function=True,
            # Inductor calls this again whenever the strides of an input change.
            _inductor_lowering_output_metadata_fn=lambda *_: fake,
            launch=self,
        )
        node = graph.call_function(tensorcore_launch, tuple(self.inputs))
        node.meta.update(like.meta, val=fake)
        return node

    @abc.abstractmethod
    def _source(self, inputs: list[Layout]) -> str:
        """The function's MLIR, for inputs with these layouts."""

    @abc.abstractmethod
    def _lower(self, tensors: Sequence[Any]) -> Any:
        """Lowers the node to Inductor's IR, given its lowered inputs."""

    def _call(self, inputs: list[Any]) -> list[Any]:
        """Emits the call on realized `inputs`, and returns its results."""
        text = self._source(
            [Layout(x.get_size(), x.get_stride(), x.get_dtype()) for x in inputs]
        )
        try:
            self.function = functions.untuned(text, self.options)
        except Error:
            text = self._source(self._expected)
            inputs = [
                ir.ExternKernel.require_exact_strides(x, expected.strides)
                for x, expected in zip(inputs, self._expected, strict=True)
            ]
        call = _Call(text, self.options, inputs, self._results)
        return list(map(ir.TensorBox.create, call.get_outputs()))
