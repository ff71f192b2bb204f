"""Workloads of scaled fp8 GEMMs and of 2:4 sparse GEMMs, and their peers."""

import functools
from collections.abc import Iterable

import torch

import tensorcore
from tensorcore._ir import ShapedType
from tensorcore._testing.sources import (
    Fusion,
    compress_source,
    gemm_source,
    metadata_shape,
)
from tensorcore.bench.cases.case import Implementation, Peers, UnsupportedError, once
from tensorcore.bench.cases.gemm import Gemm
from tensorcore.bench.peers import cublaslt
from tensorcore.bench.workloads import Workload


class ScaledGemm(Gemm):
    """An fp8 GEMM. Its inputs are A, B, and a scale or a vector of scales for each."""

    def __init__(self, workload: Workload) -> None:
        wanted = {"op": "gemm", "dtype": "e4m3", "layout": "NT", "batch": None}
        if any(workload.get(field) != value for field, value in wanted.items()):
            raise UnsupportedError("the peers scale only one NT gemm of e4m3")
        super().__init__(workload)
        by_row = workload.get("scaling") == "row"
        self._scales = [(side,) * by_row for side in self._sizes[:2]]

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        scales = (torch.rand(shape, device="cuda") + 0.5 for shape in self._scales)
        return (*super().new_inputs(), *scales)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return super().reference(*inputs[:2]) * inputs[2][..., None] * inputs[3]

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        a, b, rows, columns, c = arrays
        if rows.dim():
            rows, columns = rows[:, None], columns[None]
        return torch._scaled_mm(a, b.mT, rows, columns, out_dtype=c.dtype)

    def peers(self) -> Peers:
        return {"scaled_mm": lambda: [self.vendor], "cublaslt-tuned": self._cublaslt}

    def _cublaslt(self) -> list[Implementation]:
        matmul = cublaslt.Matmul(self._shapes, self._dtype, self._layout)
        return matmul.algorithms(self.new_inputs()[2:])

    def _fusion(self) -> Fusion:
        a, b = (ShapedType(shape, "f32") for shape in self._scales)
        clauses = [f"scale_a(%sa : {a})", f"scale_b(%sb : {b})"]
        return Fusion(clauses, (), {"%sa": a, "%sb": b}, self._precision)


class SparseGemm(Gemm):
    """A GEMM whose A is 2:4 sparse. Each implementation compresses each A once."""

    def __init__(self, workload: Workload) -> None:
        if workload["dtype"] not in ("f16", "bf16") or "batch" in workload:
            raise UnsupportedError("the peer takes only one sparse 16-bit GEMM")
        if workload["layout"][0] != "N" or workload["k"] % 4:
            raise UnsupportedError("a sparse A whose rows are no groups of 4 along K")
        super().__init__(workload)
        self.arithmetic_us /= 2
        self._metadata = ShapedType(metadata_shape(workload["m"], workload["k"]), "i32")
        self._for_us = once(self._compress)
        self._for_peer = once(torch._cslt_compress)

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        a, b = super().new_inputs()
        ranks = torch.rand(a.numel() // 4, 4, device="cuda").argsort()
        return a.mul_((ranks < 2).view_as(a)), b

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        a, b = inputs
        return int(a.nbytes // 2 + a.numel() // 8 + b.nbytes)

    def source(self, schedule: str = "", *, dynamic_m: bool = False) -> str:
        m, _, k = self._sizes
        _, b, c = self._arrays()
        clause = f"sparse_a(%positions : {self._metadata})"
        fusion = Fusion([clause], (), {"%positions": self._metadata})
        a = ShapedType((m, k // 2), self._dtype)
        return gemm_source(a, b, c, self._layout, schedule, fusion=fusion)

    def ours(self, function: tensorcore.Function) -> Implementation:
        def call(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
            values, metadata = self._for_us(a)
            return function(values, b, metadata, c)

        return call

    def vendor(self, *arrays: torch.Tensor, **choice: int) -> torch.Tensor:
        b = self._operands(*arrays[:2])[1]
        return torch._cslt_sparse_mm(self._for_peer(arrays[0]), b, **choice)

    def peers(self) -> Peers:
        return {"cusparselt": lambda: [self.vendor], "cusparselt-tuned": self._search}

    @functools.cached_property
    def _compressor(self) -> tensorcore.Function:
        m, _, k = self._sizes
        return tensorcore.compile(compress_source(m, k, self._dtype))

    def _compress(self, a: torch.Tensor) -> torch.Tensor:
        return self._compressor(a)

    def _search(self) -> list[Implementation]:
        a, b = self._operands(*self.new_inputs())
        found = torch._C._cusparselt.mm_search(
            torch._cslt_compress(a), b, None, None, None, False
        )
        choice = dict(zip(("alg_id", "split_k", "split_k_mode"), found, strict=False))
        return [functools.partial(self.vendor, **choice)]
