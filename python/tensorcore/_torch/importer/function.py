"""Translates a region to one function on tensors."""

import operator
import re
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from tensorcore._ir import ShapedType, ShapedValue
from tensorcore._torch.gradients import WANTED_STRIDES
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import DeclinedError, fake_value, is_tensor
from tensorcore._torch.graph.region import Region
from tensorcore._torch.graph.sizes import Layout, Size, size_of, static
from tensorcore._torch.importer import rules
from tensorcore._torch.importer.builder import Builder
from tensorcore._torch.importer.scalars import mlir_type
from tensorcore._torch.importer.values import Array, Tensor
from tensorcore._torch.importer.views import reshape
from tensorcore._torch.inductor.functions import Options
from tensorcore._torch.settings import Settings

# An op's location is "aten.relu":7:0 if it comes from the region's node 7. Equal
# regions thus have equal text, and are compiled once.
_LOCATION = re.compile(r"\baten\.\w+:(\d+):0")


def _argument(b: Builder, layout: Layout, *, written: bool = False) -> Tensor:
    """An input, with its dimensions in the order of memory, so it needs no copy."""
    sizes, dtype, memref = layout.stored_sizes, mlir_type(layout.dtype), ""
    type = ShapedType(tuple(map(static, sizes)), dtype)
    if not layout.is_dense:
        memref = str(replace(type, strides=tuple(map(static, layout.stored_strides))))
    elif written:
        memref = f"memref<{type.shape_and_dtype}>"
    order = [dim for dim in layout.order if dim not in layout.broadcast]
    return Tensor.of(b.argument(sizes, dtype, memref, written), layout.sizes, order)


def _store(b: Builder, array: Array, memory: str) -> None:
    b.define(
        f"bufferization.materialize_in_destination {array.name} in writable "
        f"{memory} : ({array.type}, {b.function.body.arguments[memory]}) -> ()"
    )


def _check(value: Any, device: torch.device) -> None:
    """Declines a tensor or a size that no region on `device` can take."""
    is_array = isinstance(value, torch.Tensor)
    if is_array:
        mlir_type(value.dtype)
        if value.device != device or value.layout != torch.strided:
            raise DeclinedError("an operand is no dense tensor on its device")
        if 0 in map(size_of, value.shape):
            raise DeclinedError("a tensor is empty")
    if (not is_array or value._has_symbolic_sizes_strides) and (
        free_unbacked_symbols(value)
    ):
        raise DeclinedError("a size depends on data")


def try_node(node: Node, device: torch.device, settings: Settings) -> None:
    """Translates `node` alone, which raises `DeclinedError` if it cannot be done."""
    b, operands = Builder(settings), node.all_input_nodes
    for value in map(fake_value, operands):
        if isinstance(value, torch.Tensor | torch.SymInt):
            _check(value, device)
    # Attention has further results, which no region computes.
    for value in nodes.tensors_of(node)[
        : 1 if node.target in nodes.SDPA_CORNERS else None
    ]:
        _check(value, device)
    tensors = {
        x: _argument(b, Layout.of(fake_value(x))) for x in operands if is_tensor(x)
    }
    rules.translate(b, node, tensors)


@dataclass(eq=False)
class Translation:
    """A region's function. It takes the inputs, the symbols, and then the results."""

    region: Region
    source: str
    options: Options
    inputs: list[Layout]
    symbols: list[Size]
    results: list[Layout]

    def find_nodes(self, text: str) -> list[Node]:
        """The nodes whose locations a message of the compiler names."""
        return [self.region.nodes[int(at)] for at in _LOCATION.findall(text)]


class AliasError(Exception):
    """A result may lie in the input `args[0]`, which must then not be overwritten."""


def translate(
    region: Region, settings: Settings, observed: Container[Node]
) -> Translation:
    """Only the results in `observed` get eager's layout."""
    b = Builder(settings)
    # A padded result is an argument, and those come before the returned ones.
    region.results.sort(key=lambda node: WANTED_STRIDES not in node.meta)
    inputs = [Layout.of(fake_value(node)) for node in region.inputs]
    tensors: dict[Node, Any] = {
        node: _argument(b, layout, written=node in region.writes)
        for node, layout in zip(region.inputs, inputs, strict=True)
    }
    locations = {}
    for index, node in enumerate(region.nodes):
        op = node.args[0] if node.target is operator.getitem else node
        name = op.target.overloadpacket.__name__
        b.location = locations[node] = f'"aten.{name}":{index}:0'
        tensors[node] = rules.translate(b, node, tensors)

    results, arrays = [], {}
    for node in region.results:
        b.location, tensor = locations[node], tensors[node]
        layout = Layout.of(fake_value(node))
        varying = tuple(dim for dim in layout.order if tensor.shape[dim] != 1)
        is_free = node not in observed and len(tensor.order) == len(varying)
        order = layout.order
        if WANTED_STRIDES in node.meta:
            strides = node.meta[WANTED_STRIDES]
            layout = replace(layout, strides=strides, order=tuple(sorted(order)))
        elif is_free and tensor.order != varying:
            layout = layout.pack(tensor.place(range(tensor.rank)))
        else:
            layout = layout.pack(order)
        results.append(layout)
        arrays[node] = b.arrange(tensor, layout.order)
    for input, node in region.writes.items():
        b.location = locations[node]
        layout = Layout.of(fake_value(input))
        tensor = reshape(b, tensors[node], layout.sizes)
        arrays[input] = b.arrange(tensor, layout.order)
    for input, node in region.writes.items():
        b.location, array = locations[node], arrays[input]
        memory = tensors[input].source.memory
        if any(x.memory == memory for y, x in arrays.items() if y is not input):
            raise AliasError(input)
        _store(b, array, memory)
    returned = []
    for node, layout in zip(region.results, results, strict=True):
        b.location, array = locations[node], arrays[node]
        type = ShapedType(tuple(map(static, array.sizes)), array.dtype)
        if WANTED_STRIDES in node.meta:
            padded = str(replace(type, strides=layout.strides))
            _store(b, array, b.function.body.add_argument(padded))
        else:
            returned.append(ShapedValue(array.name, type))
    convolves = any(map(nodes.is_convolution, region.nodes))
    options = settings.options(region.device, convolves=convolves)
    source = b.function.source(*returned)
    return Translation(region, source, options, inputs, b.symbols, results)
