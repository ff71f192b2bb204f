"""Lowers an attention that was raised from a chain, and needs no gradient."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from torch._inductor import lowering
from torch.fx import Node

from tensorcore._ir import Block, FunctionBuilder, ShapedValue, ops
from tensorcore._torch.attention.sdpa import eager_layout, realize
from tensorcore._torch.graph.nodes import fake_value
from tensorcore._torch.graph.placement import varying_dims
from tensorcore._torch.graph.types import cast
from tensorcore._torch.inductor.calls import Launch, Layout, expressions
from tensorcore._torch.inductor.functions import Options

_AXES = ["batch", "head", "query", "key"]


class RaisedLaunch(Launch):
    def __init__(self, call: Node, options: Options) -> None:
        *operands, masks, self._fills, self._scale, self._rounds, _ = call.args
        self.inputs = [*operands, *masks]
        self._varying = [varying_dims(fake_value(mask)) for mask in masks]
        kept = [[True] * 4] * 3 + self._varying
        expected = [
            Layout.dense(expressions([*compress(x.shape, dims)]), x.dtype)
            for x, dims in zip(map(fake_value, self.inputs), kept, strict=True)
        ]
        super().__init__(expected, [eager_layout(fake_value(call))], options)

    def _scores(self, masks: Sequence[ShapedValue], dtype: str) -> ops.Region:
        """The region that applies the masks in order. `dtype` is the operands' type."""
        block = Block()
        score = block.argument("f32")
        for _ in _AXES:
            block.argument("index")
        for mask, fill in zip(masks, self._fills, strict=True):
            element = block.argument(mask.dtype)
            if mask.dtype == "i1":
                score = element.select(score, cast(block, fill, "f32"))
            else:
                score += element.to("f32")
                score = score.to(dtype).to("f32") if self._rounds else score
        indices = [[*compress(_AXES, varying)] for varying in self._varying]
        return ops.Region(block, [score], _AXES, [*zip(masks, indices, strict=True)])

    def _source(self, inputs: list[Layout]) -> str:
        function = FunctionBuilder("attention")
        query, key, value, *masks, output = (
            function.argument(layout.type) for layout in (*inputs, *self._results)
        )
        ops.attention(
            function,
            {"query": query, "key": key, "value": value, "output": output},
            scale=self._scale,
            scores=self._scores(masks, query.dtype) if masks else None,
            attributes={"plain_softmax": True},
        )
        return function.source()

    def _lower(self, tensors: Sequence[Any]) -> Any:
        inputs = list(tensors[:3])
        for mask, varying in zip(tensors[3:], self._varying, strict=True):
            for dim in reversed(range(4)):
                mask = mask if varying[dim] else lowering.select(mask, dim, 0)
            inputs.append(mask)
        return self._call(list(map(realize, inputs)))[0]
