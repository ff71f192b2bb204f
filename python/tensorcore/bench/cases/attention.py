"""Attention workloads, with cuDNN and FlashAttention 2 as peers."""

import functools
import math
from collections.abc import Iterator

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from tensorcore import Function
from tensorcore._ir import FunctionBuilder, ShapedType, ops
from tensorcore._ops.attention.operands import HEAD_SIZES
from tensorcore._runtime.capi import dense_strides
from tensorcore.bench.cases.case import (
    Contraction,
    Implementation,
    Peers,
    Result,
    UnsupportedError,
    torch_type,
)
from tensorcore.bench.workloads import Workload

# The reference holds at most this many scores at a time, or else one row.
_MAX_SCORES = 1 << 26


class Attention(Contraction):
    def __init__(self, workload: Workload) -> None:
        batch, heads, shared, queries, keys, size = (
            workload[field]
            for field in ("batch", "heads", "kv_heads", "q_len", "kv_len", "dim")
        )
        if workload["dtype"] not in ("f16", "bf16"):
            raise UnsupportedError(f"attention on {workload['dtype']}")
        if heads % shared or size not in HEAD_SIZES:
            raise UnsupportedError(
                "kv_heads must divide heads, and dim be a multiple of 8 up to 256"
            )
        self._causal: bool = workload["causal"]
        if self._causal and queries != keys:
            raise UnsupportedError("a causal mask that is not square, as flash2 lacks")
        self._mask: str | None = workload.get("mask")
        if self._mask and self._causal:
            raise UnsupportedError("a mask beside causal, which the peers lack")
        shapes: dict[str | None, tuple[int, ...]] = {
            "causal": (1, 1, queries, keys),
            "padding": (batch, 1, 1, keys),
            "bias": (1, heads, queries, keys),
        }
        self._mask_shape = shapes.get(self._mask, ())
        query, key = (batch, heads, queries, size), (batch, shared, keys, size)
        # Each key costs an output element two multiply-adds: one in PV, and its share
        # of QK^T. A mask hides some of the keys.
        mask = "causal" if self._causal else self._mask or ""
        visible = {"causal": 0.5, "padding": 0.75}.get(mask, 1)
        super().__init__(workload, [query, key, query], 2 * keys * visible)
        # The probabilities are rounded too, and those errors add like a random walk.
        self.tolerance += 2 * torch.finfo(torch_type(self._dtype)).eps

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        query, key = super().new_inputs()
        masks = [self._new_mask(query.dtype)] if self._mask else []
        return query, key, torch.randn_like(key), *masks

    def _new_mask(self, dtype: torch.dtype) -> torch.Tensor:
        shape = batch, _, queries, keys = self._mask_shape
        if self._mask == "bias":
            return torch.randn(shape, dtype=dtype, device="cuda")
        if self._mask == "causal":
            ones = torch.ones(shape, dtype=torch.bool, device="cuda")
            return ones.tril(max(0, keys - queries))
        lengths = torch.randint(
            -(-keys // 2), keys + 1, (batch, 1, 1, 1), device="cuda"
        )
        return torch.arange(keys, device="cuda") < lengths

    def _weights(
        self, query: torch.Tensor, key: torch.Tensor, masks: list[torch.Tensor]
    ) -> Iterator[tuple[int, slice, torch.Tensor]]:
        """Yields a batch index, some queries, and their softmax for each K/V head."""
        (batch, heads, queries, size), (_, shared, keys, _) = query.shape, key.shape
        step = max(1, _MAX_SCORES // (heads * keys))
        places = torch.arange(max(queries, keys), device=query.device)
        for index in range(batch):
            k = key[index].double()
            for start in range(0, queries, step):
                rows = slice(start, min(start + step, queries))
                q = query[index, :, rows].double().reshape(shared, -1, size)
                scores = q @ k.mT / math.sqrt(size)
                if self._causal:
                    own = places[rows].repeat(heads // shared)
                    scores.masked_fill_(places[:keys] > own[:, None], -math.inf)
                for mask in masks:
                    own = mask.expand(batch, heads, queries, keys)[index, :, rows]
                    own = own.reshape(scores.shape)
                    scores += own.log() if own.dtype == torch.bool else own
                yield index, rows, scores.softmax(-1)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        query, key, value, *masks = inputs
        result = torch.empty_like(query, dtype=torch.float64)
        for index, rows, weights in self._weights(query, key, masks):
            part = result[index, :, rows]
            part.copy_((weights @ value[index].double()).view(part.shape))
        return result

    def typical(self, exact: torch.Tensor) -> torch.Tensor:
        # A query that sees fewer keys has larger outputs, so each row has its own RMS.
        return exact.norm(dim=-1, keepdim=True) / math.sqrt(exact.shape[-1])

    def _operands(self) -> dict[str, tuple[int, ...]]:
        """The shapes of the function's arguments, by the names of the op's arrays."""
        query, key, _ = self._shapes
        shapes = {"query": query, "key": key, "value": key}
        return (
            shapes
            | ({"bias": self._mask_shape} if self._mask else {})
            | {"output": query}
        )

    def source(self, schedule: str = "") -> str:
        function = FunctionBuilder("attention")
        types = {"lse": "f32"} | ({} if self._mask == "bias" else {"bias": "i1"})
        arrays = {
            name: function.argument(
                ShapedType(shape, types.get(name, self._dtype), dense_strides(shape))
            )
            for name, shape in self._operands().items()
        }
        corner = "upper_left" if self._causal else None
        pins = f"#tensorcore.schedule<{schedule}>" if schedule else None
        ops.attention(function, arrays, corner=corner, attributes={"schedule": pins})
        return function.source()

    def ours(self, function: Function) -> Implementation:
        def call(*arrays: torch.Tensor) -> torch.Tensor:
            function(*arrays)
            return arrays[-1]

        return call

    def vendor(self, *arrays: torch.Tensor) -> Result:
        query, key, value, *masks, _ = arrays
        return scaled_dot_product_attention(
            query,
            key,
            value,
            masks[0] if masks else None,
            is_causal=self._causal,
            enable_gqa=query.shape[1] != key.shape[1],
        )

    def peers(self) -> Peers:
        backends = {"cudnn": SDPBackend.CUDNN_ATTENTION}
        # FlashAttention takes no mask.
        if not self._mask:
            backends["flash2"] = SDPBackend.FLASH_ATTENTION
        return {
            name: functools.partial(list, [functools.partial(self._on, backend)])
            for name, backend in backends.items()
        }

    def _on(self, backend: SDPBackend, *arrays: torch.Tensor) -> Result:
        with sdpa_kernel(backend):
            return self.vendor(*arrays)
