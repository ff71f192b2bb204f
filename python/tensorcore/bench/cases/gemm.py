"""Workloads of dense and grouped GEMMs, and their peers."""

import functools
import itertools

import torch

from tensorcore._ir import ShapedType
from tensorcore._testing.sources import gemm_source, stored_shapes
from tensorcore.bench.cases.case import (
    Contraction,
    Implementation,
    Peers,
    inductor,
    torch_type,
)
from tensorcore.bench.peers import cublaslt
from tensorcore.bench.workloads import Workload

_VECTOR_BYTES = 16


class Gemm(Contraction):
    def __init__(self, workload: Workload) -> None:
        self._sizes = m, n, k = workload["m"], workload["n"], workload["k"]
        self._layout: str = workload["layout"]
        self._batch = (workload["batch"],) if "batch" in workload else ()
        self._awkward = workload["group"] == "awkward"
        self._multiply = torch._int_mm if workload["dtype"] == "i8" else torch.matmul
        shapes = stored_shapes(m, n, k, self._layout)
        super().__init__(workload, [self._batch + shape for shape in shapes], k)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return torch.matmul(*self._operands(*(x.double() for x in inputs)))

    def source(self, schedule: str = "", *, dynamic_m: bool = False) -> str:
        m, n, k = self._sizes
        shapes = stored_shapes(None if dynamic_m else m, n, k, self._layout)
        a, b, c = map(
            ShapedType, [self._batch + shape for shape in shapes], self._types
        )
        return gemm_source(a, b, c, self._layout, schedule, fusion=self._fusion())

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        torch.backends.cuda.matmul.allow_tf32 = self._dtype == "tf32"
        return self._multiply(*self._operands(*arrays[:2]), out=arrays[2])

    def peers(self) -> Peers:
        peers: Peers = {
            "cublas": lambda: [self.vendor],
            "cublaslt-tuned": self._cublaslt,
        }
        # Inductor compiles slowly, and wins only where cuBLAS is weak.
        lengths = [*self._sizes[1:], *(shape[-1] for shape in self._shapes)]
        vector = _VECTOR_BYTES // torch_type(self._types[0]).itemsize
        if self._awkward or self._dtype == "i8" or any(n % vector for n in lengths):
            peers["inductor"] = self._inductor
        return peers

    def _cublaslt(self) -> list[Implementation]:
        return cublaslt.Matmul(self._shapes, self._dtype, self._layout).algorithms()

    def _inductor(self) -> list[Implementation]:
        return inductor(lambda a, b: self._multiply(*self._operands(a, b)))

    def _operands(self, *stored: torch.Tensor) -> list[torch.Tensor]:
        """Returns A as M x K and B as K x N."""
        return [
            x.mT if letter == "T" else x
            for x, letter in zip(stored, self._layout, strict=True)
        ]


class GroupedGemm(Contraction):
    """A GEMM in which each group of rows has its own weight, stored as N x K."""

    def __init__(self, workload: Workload) -> None:
        self._rows: list[int] = workload["rows"]
        m, n, k = sum(self._rows), workload["n"], workload["k"]
        super().__init__(workload, [(m, k), (len(self._rows), n, k), (m, n)], k)

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        rows = torch.tensor(self._rows, dtype=torch.int32, device="cuda")
        return (*super().new_inputs(), rows)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        groups = zip(inputs[0].split(self._rows), inputs[1], strict=True)
        return torch.cat([a.double() @ b.double().mT for a, b in groups])

    def source(self, schedule: str = "") -> str:
        a, b, c = self._arrays()
        groups = ShapedType((len(self._rows),), "i32")
        return gemm_source(
            a, b, c, "NT", schedule, groups=groups, fusion=self._fusion()
        )

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        return torch._grouped_mm(arrays[0], arrays[1].mT, offs=self._ends)

    def peers(self) -> Peers:
        return {"grouped_mm": lambda: [self.vendor]}

    @functools.cached_property
    def _ends(self) -> torch.Tensor:
        """The end offset of each group, which the peer takes. This is not timed."""
        ends = list(itertools.accumulate(self._rows))
        return torch.tensor(ends, dtype=torch.int32, device="cuda")
