"""Workloads of GEMMs with quantized operands, and their peers."""

import functools
from collections.abc import Iterable

import torch

import tensorcore
from tensorcore._testing.sources import pack_source
from tensorcore.bench.cases.case import (
    Implementation,
    Peers,
    UnsupportedError,
    once,
    torch_type,
)
from tensorcore.bench.cases.fused import Linear
from tensorcore.bench.cases.fused_sources import GROUP
from tensorcore.bench.workloads import Workload


def _scales(*shape: int, dtype: torch.dtype) -> torch.Tensor:
    return (torch.rand(shape, device="cuda") + 0.5).to(dtype)


class Quantized(Linear):
    """The base class of quantized GEMMs. The peer `bf16` gets dequantized operands."""

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        result = "bf16" if self._dtype == "i8" else self._dtype
        self._types, self._half = (*self._types[:2], result), torch_type(result)
        self.tolerance = self.tolerance or torch.finfo(self._half).eps
        self.dequantized = once(
            lambda *inputs: [x.to(self._half) for x in self._dequantize(*inputs)]
        )

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        a, b = self._dequantize(*inputs)
        return a @ b.mT

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        a, b = self.dequantized(*arrays[:-1])
        return torch.matmul(a, b.mT, out=arrays[-1])

    def peers(self) -> Peers:
        return {"bf16": lambda: [self.vendor], "inductor": self._inductor}

    def _dequantize(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns A and B in float64."""
        raise NotImplementedError


class Int8Gemm(Quantized):
    """An int8 GEMM with a scale for each row of A and of B."""

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        m, n, _ = self._sizes
        scales = _scales(m, 1, dtype=torch.float32), _scales(n, dtype=torch.float32)
        return (*super().new_inputs(), *scales)

    def _dequantize(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        a, b, rows, columns = (x.double() for x in inputs)
        return a * rows, b * columns[:, None]

    def _compute(self, *inputs: torch.Tensor) -> torch.Tensor:
        a, b, rows, columns = inputs
        return (torch._int_mm(a, b.mT) * rows * columns).to(self._half)


class Int8Weights(Quantized):
    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        a, b = super().new_inputs()
        codes = torch.randint_like(b, -128, 128, dtype=torch.int8)
        return a, codes, _scales(len(b), dtype=a.dtype)

    def _dequantize(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        a, codes, scales = (x.double() for x in inputs)
        return a, codes * scales[:, None]

    def _compute(self, *inputs: torch.Tensor) -> torch.Tensor:
        a, codes, scales = inputs
        return (a @ codes.mT.to(a.dtype)) * scales


class Int4Weights(Quantized):
    """A GEMM with 4-bit weights. Each implementation packs each set of them once."""

    def __init__(self, workload: Workload) -> None:
        if workload["k"] % GROUP or workload["dtype"] != "bf16":
            raise UnsupportedError(f"the peer takes bf16, and groups of {GROUP}")
        super().__init__(workload)
        # Dequantization rounds the weights twice: after the scale and after the shift.
        self.tolerance *= 2

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        a, b = super().new_inputs()
        _, n, k = self._sizes
        codes = torch.randint_like(b, 0, 16, dtype=torch.int8)
        return a, codes, *(_scales(n, k // GROUP, 1, dtype=a.dtype) for _ in range(2))

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        return super().bytes_read(inputs) - int(self._sizes[1] * self._sizes[2]) // 2

    def ours(self, function: tensorcore.Function) -> Implementation:
        pack = once(self._packer)
        return lambda a, codes, *rest: function(a, pack(codes), *rest)

    def peers(self) -> Peers:
        return {"bf16": lambda: [self.vendor], "tinygemm": self._tinygemm}

    @functools.cached_property
    def _packer(self) -> tensorcore.Function:
        return tensorcore.compile(pack_source(*self._sizes[1:]))

    def _tinygemm(self) -> list[Implementation]:
        @once
        def pack(*weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            codes = weights[0].to(torch.uint8)
            pairs = codes[:, ::2] << 4 | codes[:, 1::2]
            both = torch.cat(weights[1:], -1).transpose(0, 1).contiguous()
            return torch._convert_weight_to_int4pack(pairs, 8), both

        def multiply(a: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
            packed, both = pack(*rest[:-1])
            return torch._weight_int4pack_mm(a, packed, GROUP, both)

        return [multiply]

    def _dequantize(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        a, codes, scales, zeros = (x.double() for x in inputs)
        weights = (codes.view(len(codes), -1, GROUP) - 8) * scales + zeros
        return a, weights.view_as(codes)
