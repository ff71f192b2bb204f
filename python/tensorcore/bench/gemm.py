"""Matrix products and their peers."""

from collections.abc import Callable

import torch

import tensorcore
from tensorcore._source import DTYPES, Matrix, gemm_source, stored_shapes
from tensorcore.bench import cublaslt
from tensorcore.bench.case import Contender, UnsupportedError
from tensorcore.bench.workloads import COMMON_FIELDS, OP_FIELDS, Workload

# 16 bytes of f16 or bf16.
_VECTOR = 8


class Gemm:
    def __init__(self, workload: Workload, chip: str | None) -> None:
        self._options = {"chip": chip} if chip else {}
        for field, value in workload.items():
            if field not in COMMON_FIELDS | OP_FIELDS["gemm"]:
                raise UnsupportedError(f"gemm with {field} = {value}")
        m, n, k, dtype = (workload[field] for field in ("m", "n", "k", "dtype"))
        if dtype not in ("f16", "bf16"):
            raise UnsupportedError(f"gemm on {dtype}")
        self._layout: str = workload["layout"]
        self._a, self._b, self._c = (
            Matrix(*shape, dtype) for shape in stored_shapes(m, n, k, self._layout)
        )
        for name, matrix in ("A", self._a), ("B", self._b):
            if matrix.rows > 1 and matrix.columns % _VECTOR:
                raise UnsupportedError(f"the rows of {name} are not 16-byte aligned")

        self._dtype = getattr(torch, DTYPES[dtype])
        self._awkward = workload["group"] == "awkward" or n % _VECTOR or k % _VECTOR
        self.operations: int = 2 * m * n * k
        # The result's rounding, and a truncation of the f32 sum every 16 of K.
        self.tolerance: float = (
            torch.finfo(self._dtype).eps + k / 16 * torch.finfo(torch.float32).eps
        )

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        return tuple(self._new(matrix).normal_() for matrix in (self._a, self._b))

    def new_result(self) -> torch.Tensor:
        return self._new(self._c)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return torch.matmul(*self._factors(*(x.double() for x in inputs)))

    def ours(self, schedule: str = "") -> tensorcore.Function:
        source = gemm_source(self._a, self._b, self._c, self._layout, schedule)
        return tensorcore.compile(source, **self._options)

    def cublas(self, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
        return torch.matmul(*self._factors(a, b), out=c)

    def peers(self) -> dict[str, Callable[[], list[Contender]]]:
        peers: dict[str, Callable[[], list[Contender]]] = {
            "cublas": lambda: [self.cublas],
            "cublaslt-tuned": self._cublaslt,
        }
        # Inductor takes long to compile, and wins only where cuBLAS is weak.
        if self._awkward:
            peers["inductor"] = self._inductor
        return peers

    def _cublaslt(self) -> list[Contender]:
        return cublaslt.Product(self._a, self._b, self._c, self._layout).algorithms()

    def _inductor(self) -> list[Contender]:
        # After a few shapes of one function, Dynamo would fall back to eager.
        torch.compiler.reset()
        product = torch.compile(
            lambda a, b: a @ b, mode="max-autotune-no-cudagraphs", dynamic=False
        )
        return [lambda a, b, _: product(*self._factors(a, b))]

    def _new(self, matrix: Matrix) -> torch.Tensor:
        shape = (matrix.rows, matrix.columns)
        return torch.empty(shape, dtype=self._dtype, device="cuda")

    def _factors(self, *stored: torch.Tensor) -> list[torch.Tensor]:
        """A as M x K and B as K x N."""
        return [
            x.mT if letter == "T" else x
            for x, letter in zip(stored, self._layout, strict=True)
        ]
