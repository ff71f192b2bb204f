"""The gradients of attention workloads, with cuDNN as the peer.

The result has the rows of dQ, of dK and of dV, one after another.
"""

import math

import torch

from tensorcore import Function
from tensorcore.bench.cases.attention import Attention
from tensorcore.bench.cases.case import Implementation, Peers, Result, torch_type
from tensorcore.bench.workloads import Workload

aten = torch.ops.aten


class AttentionGrad(Attention):
    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        # Five GEMMs take the place of two.
        self.arithmetic_us *= 5 / 2
        # The saved output has been rounded, and dS is.
        self.tolerance += 2 * torch.finfo(torch_type(self._dtype)).eps
        query, key, _ = self._shapes
        self._parts = query, key, key
        self._spread = torch.empty(0)

    def _operands(self) -> dict[str, tuple[int, ...]]:
        query = self._shapes[0]
        names = "query_grad", "key_grad", "value_grad"
        gradients = dict(zip(names, self._parts, strict=True))
        return (
            super()._operands() | {"lse": query[:3], "output_grad": query} | gradients
        )

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        query, key, value, *masks = inputs = super().new_inputs()
        # cuDNN takes a mask only as a term to add.
        terms = [x if x.is_floating_point() else x.to(query.dtype).log() for x in masks]
        bias = terms[0].expand(*query.shape[:3], key.shape[2]) if terms else None
        output, lse, *state = aten._scaled_dot_product_cudnn_attention(
            query, key, value, bias, True, is_causal=self._causal
        )
        vars(query)["_state"] = lse, *state[4:6], bias, *state[:4]
        return *inputs, output, lse.view(query.shape[:3]), torch.randn_like(output)

    def new_result(self) -> torch.Tensor:
        rows = sum(math.prod(shape[:3]) for shape in self._parts)
        dtype = torch_type(self._dtype)
        return torch.empty(rows, self._parts[0][3], dtype=dtype, device="cuda")

    def _split(self, result: torch.Tensor) -> list[torch.Tensor]:
        parts = result.split([math.prod(shape[:3]) for shape in self._parts])
        return [x.view(*n[:3], -1) for x, n in zip(parts, self._parts, strict=True)]

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        query, key, value, *masks, _, _, gradient = inputs
        result = torch.zeros_like(self.new_result(), dtype=torch.float64)
        variance = result.new_zeros(len(result), 1)
        dq, dk, dv = self._split(result)
        of_dq, of_dk, of_dv = self._split(variance)
        size = query.shape[3]
        for index, rows, p in self._weights(query, key, masks):
            q, do = (
                x[index, :, rows].double().reshape(len(p), -1, size)
                for x in (query, gradient)
            )
            ds = do @ value[index].double().mT
            ds.sub_((p * ds).sum(-1, keepdim=True)).mul_(p).div_(math.sqrt(size))
            dq[index, :, rows] = (ds @ key[index].double()).view(dq.shape[1], -1, size)
            dk[index] += ds.mT @ q
            dv[index] += p.mT @ do
            of_dq[index, :, rows] = p.square_().sum(-1).view(dq.shape[1], -1, 1)
            of_dv[index] += p.sum(-2)[..., None]
        of_dk.copy_(of_dv)
        self._spread = variance.sqrt_().clamp_(min=torch.finfo().tiny)
        return result

    def typical(self, exact: torch.Tensor) -> torch.Tensor:
        # The terms of a row cancel, wholly so for a query that sees one key. The norm
        # of its weights says how large they are.
        return self._spread

    def ours(self, function: Function) -> Implementation:
        def call(*arrays: torch.Tensor) -> torch.Tensor:
            function(*arrays[:-1], *self._split(arrays[-1]))
            return arrays[-1]

        return call

    def vendor(self, *arrays: torch.Tensor) -> Result:
        query, key, value, *_, output, _, gradient, _ = arrays
        return tuple(
            aten._scaled_dot_product_cudnn_attention_backward(
                gradient,
                query,
                key,
                value,
                output,
                *vars(query)["_state"],
                0,
                self._causal,
            )
        )

    def peers(self) -> Peers:
        return {"cudnn": lambda: [self.vendor]}
