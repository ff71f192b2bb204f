"""A function in Inductor's IR, and its call in the code that Inductor writes.

That code calls the `Function` itself, so no dispatcher adds to the host's time, and
holds its MLIR, so it runs from Inductor's cache with no graph at hand.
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
from tensorcore._ir.types import Array
from tensorcore._torch.contraction.pointwise import element_of
from tensorcore._torch.inductor import functions
from tensorcore._torch.inductor.functions import Options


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


def expressions(sizes: Sequence[Any]) -> list[Any]:
    return [n.node.expr if isinstance(n, torch.SymInt) else n for n in sizes]


def _static(size: Any) -> int | None:
    return int(size) if getattr(size, "is_number", True) else None


@dataclass(frozen=True)
class Layout:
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


class BaseLaunch(abc.ABC):
    """Making one raises the compiler's `Error` if it refuses the function.

    Inductor settles strides only as it lowers the graph. So the function is first
    compiled for those that are `likely`, and they are enforced if others are refused.
    """

    def __init__(
        self, likely: list[Layout], results: list[Layout], options: Options
    ) -> None:
        self._likely, self._results, self.options = likely, results, options
        self.function = functions.untuned(self._source(likely), options)

    @property
    @abc.abstractmethod
    def inputs(self) -> list[Node]:
        """The tensors that the function reads."""

    def add_to(self, graph: Graph, like: Node, fake: Any) -> Node:
        """Its node, whose value is `fake` and whose other metadata are `like`'s."""

        def tensorcore_launch(*tensors: Any) -> Any:
            return self._lower(tensors)

        vars(tensorcore_launch).update(
            _inductor_lowering_function=True,
            # Inductor asks again whenever the strides of an input change.
            _inductor_lowering_output_metadata_fn=lambda *_: fake,
            launch=self,
        )
        node = graph.call_function(tensorcore_launch, tuple(self.inputs))
        node.meta.update(like.meta, val=fake)
        return node

    @abc.abstractmethod
    def _source(self, inputs: list[Layout]) -> str:
        """The function's MLIR, for inputs that lie so."""

    @abc.abstractmethod
    def _lower(self, tensors: Sequence[Any]) -> Any:
        """The node's value in Inductor's IR, from its inputs."""

    def _call(self, inputs: list[Any]) -> list[Any]:
        """The function's results. The `inputs` are in memory."""
        text = self._source(
            [Layout(x.get_size(), x.get_stride(), x.get_dtype()) for x in inputs]
        )
        try:
            self.function = functions.untuned(text, self.options)
        except Error:
            text = self._source(self._likely)
            inputs = [
                ir.ExternKernel.require_exact_strides(x, likely.strides)
                for x, likely in zip(inputs, self._likely, strict=True)
            ]
        call = _Call(text, self.options, inputs, self._results)
        return list(map(ir.TensorBox.create, call.get_outputs()))
