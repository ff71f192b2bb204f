"""The launch of an attention that was raised from a chain with no gradient."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import torch
from torch._inductor import lowering
from torch.fx import Node

from tensorcore._ir.builder import affine_map
from tensorcore._torch.attention.sdpa import as_in_eager, in_memory
from tensorcore._torch.contraction.pointwise import Body, Value
from tensorcore._torch.contraction.source import operand_list
from tensorcore._torch.graph.nodes import value
from tensorcore._torch.graph.placement import same
from tensorcore._torch.inductor.calls import BaseLaunch, Layout, expressions
from tensorcore._torch.inductor.functions import Options

_AXES = ["batch", "head", "query", "key"]


def _varies(mask: torch.Tensor) -> list[bool]:
    """Along each dimension."""
    pairs = zip(mask.shape, mask.stride(), strict=True)
    return [not (same(size, 1) or same(step, 0)) for size, step in pairs]


class RaisedLaunch(BaseLaunch):
    def __init__(self, call: Node, options: Options) -> None:
        *operands, masks, self._fills, self._scale, self._rounds, _ = call.args
        self._inputs = [*operands, *masks]
        self._varying = [_varies(value(mask)) for mask in masks]
        kept = [[True] * 4] * 3 + self._varying
        likely = [
            Layout.dense(expressions([*compress(x.shape, own)]), x.dtype)
            for x, own in zip(map(value, self._inputs), kept, strict=True)
        ]
        super().__init__(likely, [as_in_eager(value(call))], options)

    @property
    def inputs(self) -> list[Node]:
        return self._inputs

    def _scores(self, masks: list[Value], element: str) -> list[str]:
        body, score = Body(), Value("%score", "f32")
        for mask, fill in zip(masks, self._fills, strict=True):
            if mask.element == "i1":
                score = body.select(mask, score, body.cast(fill, "f32"))
            else:
                score = body.apply("arith.addf", score, mask)
                score = body.cast(score, element if self._rounds else "f32")
                score = body.cast(score, "f32")
        arguments = [f"%{axis}_index: index" for axis in _AXES]
        arguments += [f"{mask.name}: {mask.element}" for mask in masks]
        return [
            f"scores {{ ^bb0(%score: f32, {', '.join(arguments)}):",
            *body.lines,
            f"tensorcore.yield {score.name} : f32 }}",
        ]

    def _source(self, inputs: list[Layout]) -> str:
        arrays = [layout.array for layout in inputs]
        operands = dict(zip(("%query", "%key", "%value"), arrays, strict=False))
        extras = {f"%mask{index}": array for index, array in enumerate(arrays[3:])}
        outs = {"%output": self._results[0].array}
        clauses = [
            f"ins({operand_list(operands)}) outs({operand_list(outs)}) scale(%scale)"
        ]
        if extras:
            maps = [affine_map(_AXES, [*compress(_AXES, x)]) for x in self._varying]
            masks = [Value(f"{name}_here", x.dtype) for name, x in extras.items()]
            clauses.append(f"extras({operand_list(extras)}) maps [{', '.join(maps)}]")
            clauses += self._scores(masks, arrays[0].dtype)
        arguments = operands | extras | outs
        signature = ", ".join(f"{name}: {array}" for name, array in arguments.items())
        lines = [
            f"func.func @attention({signature}) {{",
            f"  %scale = arith.constant {self._scale:.17e} : f32",
            "  tensorcore.attention {plain_softmax}",
            *(f"    {clause}" for clause in clauses),
            "  return",
            "}",
        ]
        return "\n".join(lines)

    def _lower(self, tensors: Sequence[Any]) -> Any:
        inputs = list(tensors[:3])
        for mask, varying in zip(tensors[3:], self._varying, strict=True):
            for dim in reversed(range(4)):
                mask = mask if varying[dim] else lowering.select(mask, dim, 0)
            inputs.append(mask)
        return self._call(list(map(in_memory, inputs)))[0]
