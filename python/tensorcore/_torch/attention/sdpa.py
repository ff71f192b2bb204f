"""The forward ops of `scaled_dot_product_attention` as `tensorcore.attention`.

A launch gives all that the op gave, in its forms, since PyTorch's backward op reads it.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch.fx import Node

from tensorcore._ir.builder import Graph
from tensorcore._torch.graph.nodes import DeclinedError, aten, require_sizes, value
from tensorcore._torch.graph.ops import CORNERS
from tensorcore._torch.graph.placement import same
from tensorcore._torch.inductor.calls import BaseLaunch, Layout, expressions
from tensorcore._torch.inductor.functions import Options

_LSE = 1


def _arguments(call: Node) -> dict[str, Any]:
    """By their names, which the ops share."""
    listed = call.target._schema.arguments
    found = {own.name: own.default_value for own in listed}
    found |= zip((own.name for own in listed), call.args, strict=False)
    return found | dict(call.kwargs)


def _check(given: Mapping[str, Any]) -> None:
    if given["dropout_p"] != 0 or given.get("return_debug_mask"):
        raise DeclinedError("it has dropout")
    if any(isinstance(given[name], Node) for name in ("scale", "is_causal")):
        raise DeclinedError("its scale or is_causal is symbolic")
    if not math.isfinite(given["scale"] or 0):
        raise DeclinedError("its scale is not finite")
    if (dtype := value(given["query"]).dtype) not in (torch.float16, torch.bfloat16):
        raise DeclinedError(f"the back end takes no attention on {dtype}")


def as_in_eager(tensor: torch.Tensor) -> Layout:
    return Layout(expressions(tensor.shape), expressions(tensor.stride()), tensor.dtype)


def _mask_sizes(mask: torch.Tensor) -> list[Any]:
    """They are 1 wherever it is broadcast or was expanded."""
    pairs = zip(expressions(mask.shape), mask.stride(), strict=True)
    return [1] * (4 - mask.dim()) + [1 if same(step, 0) else n for n, step in pairs]


def in_memory(tensor: Any) -> Any:
    """What is there stays as it lies. The rest is made with contiguous rows."""
    tensor = ir.ExternKernel.realize_input(tensor)
    is_open = isinstance(tensor.get_layout(), ir.FlexibleLayout)
    order = list(reversed(range(len(tensor.get_size()))))
    ir.as_storage_and_layout(tensor, stride_order=order if is_open else None)
    return tensor


def _stand_in(wanted: Any, device: torch.device) -> Any:
    """For a length, or for the state of random numbers, which only dropout reads."""
    if not isinstance(wanted, torch.Tensor):
        return expressions([wanted])[0]
    place = device if wanted.is_meta else wanted.device
    return lowering.empty(list(wanted.shape), dtype=wanted.dtype, device=place)


class AttentionLaunch(BaseLaunch):
    def __init__(self, call: Node, options: Options) -> None:
        given = _arguments(call)
        _check(given)
        self._wanted = value(call)
        self._used = {n.args[1] for n in call.users if n.target is operator.getitem}
        self._corner = CORNERS[call.target] if given["is_causal"] else None
        self._scale = given["scale"]
        self._operands = {name: given[name] for name in ("query", "key", "value")}
        tensors = [*map(value, self._operands.values())]
        likely = [Layout.dense(expressions(x.shape), x.dtype) for x in tensors]
        if mask := given.get("attn_bias") or given.get("attn_mask"):
            self._operands["bias"] = mask
            likely.append(Layout.dense(_mask_sizes(value(mask)), value(mask).dtype))
        for node in self._operands.values():
            require_sizes(value(node))

        results = [as_in_eager(self._wanted[0])]
        # The efficient op gives an empty one, unless it is asked for it.
        if _LSE in self._used and not same(self._wanted[_LSE].numel(), 0):
            results.append(Layout.dense(results[0].sizes[:3], torch.float32))
        super().__init__(likely, results, options)

    @property
    def inputs(self) -> list[Node]:
        return list(self._operands.values())

    def _source(self, inputs: list[Layout]) -> str:
        graph = Graph("attention")
        names = [*self._operands, "output", "lse"]
        arrays = (layout.array for layout in (*inputs, *self._results))
        operands = {
            name: graph.argument(array.shape, array.dtype, array.strides)
            for name, array in zip(names, arrays, strict=False)
        }
        graph.attention(operands, corner=self._corner, scale=self._scale)
        return graph.source()

    def _narrow_mask(self, mask: Any) -> Any:
        while len(mask.get_size()) < 4:
            mask = lowering.unsqueeze(mask, 0)
        for dim, size in enumerate(self._likely[-1].sizes):
            if size == 1:
                mask = lowering.slice_(mask, dim, 0, 1)
        return mask

    def _adapt_lse(self, lse: Any) -> Any:
        wanted = as_in_eager(self._wanted[_LSE]).fixed(lse.get_device())
        # cuDNN's has one more dimension.
        if len(wanted.size) == 4:
            lse = lowering.unsqueeze(lse, 3)
        # For a query that sees no key, minus infinity would make the gradients NaN.
        if "bias" in self._operands or self._corner == "lower_right":
            is_blind = lowering.lowerings[aten.eq.Scalar](lse, -math.inf)
            lse = lowering.where(is_blind, 0.0, lse)
        # The efficient op pads its rows.
        if padding := wanted.size[2] - lse.get_size()[2]:
            lse = lowering.constant_pad_nd(lse, [0, padding], math.inf)
        # Inductor would pad the strides of long rows, which no backward kernel takes.
        return ir.ExternKernel.require_exact_strides(lse, wanted.stride)

    def _lower(self, tensors: Sequence[Any]) -> list[Any]:
        tensors = [*tensors[:3], *map(self._narrow_mask, tensors[3:])]
        output, *lse = self._call(list(map(in_memory, tensors)))
        made = dict(enumerate([output, *map(self._adapt_lse, lse)]))
        for index in self._used - made.keys():
            made[index] = _stand_in(self._wanted[index], output.get_device())
        return [made.get(index) for index in range(len(self._wanted))]
