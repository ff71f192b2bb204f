"""Lowers PyTorch's scaled dot-product attention (SDPA) to `tensorcore.attention`.

A launch returns everything that the ATen op did, in the same layouts, because
PyTorch's backward op reads those results.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch.fx import Node

from tensorcore._ir import FunctionBuilder, ops
from tensorcore._torch.graph.nodes import DeclinedError, aten, check_sizes, fake_value
from tensorcore._torch.graph.ops import SDPA_CORNERS
from tensorcore._torch.graph.placement import same_size, varying_dims
from tensorcore._torch.graph.types import HALF_TYPES
from tensorcore._torch.inductor.calls import Launch, Layout, expressions
from tensorcore._torch.inductor.functions import Options

# The position of the log-sum-exp among an op's results.
_LSE = 1


def _arguments(call: Node) -> dict[str, Any]:
    """The call's arguments by name. The ops share names, but not positions."""
    schema = call.target._schema.arguments
    found = {argument.name: argument.default_value for argument in schema}
    found |= zip((argument.name for argument in schema), call.args, strict=False)
    return found | dict(call.kwargs)


def _check(given: Mapping[str, Any]) -> None:
    if given["dropout_p"] != 0 or given.get("return_debug_mask"):
        raise DeclinedError("it has dropout")
    if any(isinstance(given[name], Node) for name in ("scale", "is_causal")):
        raise DeclinedError("its scale or is_causal is symbolic")
    if not math.isfinite(given["scale"] or 0):
        raise DeclinedError("its scale is not finite")
    if (dtype := fake_value(given["query"]).dtype) not in HALF_TYPES:
        raise DeclinedError(f"the back end takes no attention on {dtype}")


def eager_layout(tensor: torch.Tensor) -> Layout:
    return Layout(expressions(tensor.shape), expressions(tensor.stride()), tensor.dtype)


def _mask_sizes(mask: torch.Tensor) -> list[Any]:
    """The mask's four sizes, with 1 wherever it is broadcast or was expanded."""
    pairs = zip(expressions(mask.shape), varying_dims(mask), strict=True)
    return [1] * (4 - mask.dim()) + [size if varies else 1 for size, varies in pairs]


def realize(tensor: Any) -> Any:
    """Puts a tensor in memory: row-major, unless its layout is already fixed."""
    tensor = ir.ExternKernel.realize_input(tensor)
    is_flexible = isinstance(tensor.get_layout(), ir.FlexibleLayout)
    order = list(reversed(range(len(tensor.get_size()))))
    ir.as_storage_and_layout(tensor, stride_order=order if is_flexible else None)
    return tensor


def _placeholder(wanted: Any, device: torch.device) -> Any:
    """Stands in for a sequence length, or for the RNG state that dropout reads."""
    if not isinstance(wanted, torch.Tensor):
        return expressions([wanted])[0]
    place = device if wanted.is_meta else wanted.device
    return lowering.empty(list(wanted.shape), dtype=wanted.dtype, device=place)


class SdpaLaunch(Launch):
    def __init__(self, call: Node, options: Options) -> None:
        given = _arguments(call)
        _check(given)
        self._wanted = fake_value(call)
        self._used = {n.args[1] for n in call.users if n.target is operator.getitem}
        self._corner = SDPA_CORNERS[call.target] if given["is_causal"] else None
        self._scale = given["scale"]
        self._operands = {name: given[name] for name in ("query", "key", "value")}
        if mask := given.get("attn_bias") or given.get("attn_mask"):
            self._operands["bias"] = mask
        self.inputs = list(self._operands.values())
        tensors = list(map(fake_value, self.inputs))
        for tensor in tensors:
            check_sizes(tensor)
        expected = [Layout.dense(expressions(x.shape), x.dtype) for x in tensors[:3]]
        expected += [Layout.dense(_mask_sizes(x), x.dtype) for x in tensors[3:]]

        results = [eager_layout(self._wanted[0])]
        # The memory-efficient op returns an empty log-sum-exp unless one is requested.
        if _LSE in self._used and not same_size(self._wanted[_LSE].numel(), 0):
            results.append(Layout.dense(results[0].sizes[:3], torch.float32))
        super().__init__(expected, results, options)

    def _source(self, inputs: list[Layout]) -> str:
        function = FunctionBuilder("attention")
        names = [*self._operands, "output", "lse"]
        arguments = [function.argument(x.type) for x in (*inputs, *self._results)]
        function.dynamic_size()
        operands = dict(zip(names, arguments, strict=False))
        ops.attention(function, operands, corner=self._corner, scale=self._scale)
        return function.source()

    def _narrow_mask(self, mask: Any) -> Any:
        while len(mask.get_size()) < 4:
            mask = lowering.unsqueeze(mask, 0)
        for dim, size in enumerate(self._expected[-1].sizes):
            if size == 1:
                mask = lowering.slice_(mask, dim, 0, 1)
        return mask

    def _adapt_lse(self, lse: Any) -> Any:
        wanted = eager_layout(self._wanted[_LSE]).fixed(lse.get_device())
        # cuDNN's log-sum-exp has a trailing dimension of size 1.
        if len(wanted.size) == 4:
            lse = lowering.unsqueeze(lse, 3)
        # For a query that sees no key, minus infinity would make the gradients NaN.
        if "bias" in self._operands or self._corner == "lower_right":
            is_fully_masked = lowering.lowerings[aten.eq.Scalar](lse, -math.inf)
            lse = lowering.where(is_fully_masked, 0.0, lse)
        # The memory-efficient op pads each row.
        if padding := wanted.size[2] - lse.get_size()[2]:
            lse = lowering.constant_pad_nd(lse, [0, padding], math.inf)
        # Inductor would pad the strides of long rows, which backward kernels reject.
        return ir.ExternKernel.require_exact_strides(lse, wanted.stride)

    def _lower(self, tensors: Sequence[Any]) -> list[Any]:
        tensors = [*tensors[:3], *map(self._narrow_mask, tensors[3:])]
        output, *lse = self._call(list(map(realize, tensors)))
        results = dict(enumerate([output, *map(self._adapt_lse, lse)]))
        for index in self._used - results.keys():
            results[index] = _placeholder(self._wanted[index], output.get_device())
        return [results.get(index) for index in range(len(self._wanted))]
