"""Times SIMT kernels against a copy that moves as many bytes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch.nn import functional

import tensorcore
from tensorcore._ir import ShapedValue
from tensorcore._testing.linalg import LinalgGraph
from tensorcore.bench.cases.case import torch_type
from tensorcore.bench.harness import command
from tensorcore.bench.harness.report import OURS, Outcome
from tensorcore.bench.harness.timing import Benchmark

_ELEMENTS = 1 << 26
_ROUNDS = 5


@dataclass(frozen=True)
class _Kernel:
    """A SIMT kernel, whose inputs are `matrices` full arrays and `rows` single rows."""

    name: str
    dtype: str
    columns: int
    build: Callable[..., ShapedValue]
    compute: Callable[..., torch.Tensor]
    matrices: int = 1
    rows: int = 0

    def _shapes(self) -> list[tuple[int, ...]]:
        whole = _ELEMENTS // self.columns, self.columns
        return [whole] * self.matrices + [whole[1:]] * self.rows

    def source(self) -> str:
        graph = LinalgGraph()
        given = [graph.argument(shape, self.dtype) for shape in self._shapes()]
        return graph.source(self.build(graph, *given))

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        dtype = torch_type(self.dtype)
        return tuple(torch.randn(s, dtype=dtype, device="cuda") for s in self._shapes())

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        return sum(int(tensor.nbytes) for tensor in inputs)

    def new_result(self) -> torch.Tensor:
        return self.compute(*self.new_inputs()).contiguous()

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.compute(*(x.double() for x in inputs))


def _add(graph: LinalgGraph, x: ShapedValue, y: ShapedValue) -> ShapedValue:
    return graph.map(lambda a, b: a + b, x.dtype, x, y)


def _tanh(graph: LinalgGraph, x: ShapedValue, bias: ShapedValue) -> ShapedValue:
    return graph.map(
        lambda a, b: (a.to("f32") + b.to("f32")).apply("math.tanh"), x.dtype, x, bias
    )


def _sum(graph: LinalgGraph, x: ShapedValue) -> ShapedValue:
    return graph.reduce("arith.addf", x, 0)


def _layer_norm(x: torch.Tensor, *affine: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, x.shape[-1:], *affine)


_KERNELS = [
    _Kernel("add", "bf16", 4096, _add, torch.add, matrices=2),
    _Kernel("bias-tanh", "bf16", 4096, _tanh, lambda x, b: (x + b).tanh(), rows=1),
    _Kernel("row-sum", "f32", 4096, _sum, lambda x: x.sum(1, keepdim=True)),
    *(
        _Kernel("softmax", dtype, columns, LinalgGraph.softmax, lambda x: x.softmax(1))
        for dtype, columns in [("bf16", 1024), ("bf16", 8192), ("f32", 4096)]
    ),
    *(
        _Kernel(
            "layer-norm", "bf16", columns, LinalgGraph.layer_norm, _layer_norm, rows=2
        )
        for columns in (768, 4096)
    ),
]


def _compare(kernel: _Kernel, function: tensorcore.Function) -> Outcome:
    outcome = Outcome(f"{kernel.name}-{kernel.dtype}-{kernel.columns}", "bandwidth")
    benchmark = Benchmark(kernel)
    source, target = torch.empty(
        2, benchmark.bytes_moved // 512 * 256, dtype=torch.uint8, device="cuda"
    )
    ours, copy = (
        benchmark.capture(function),
        benchmark.capture(lambda *_: target.copy_(source)),
    )
    outcome.error = benchmark.error(ours)
    rounding = torch.finfo(torch_type(kernel.dtype)).eps
    if outcome.error > 8 * torch.finfo(torch.float32).eps + rounding:
        outcome.void.append(f"{OURS} is wrong: error {outcome.error:.1e}")
    times = benchmark.time([ours, copy], _ROUNDS)
    outcome.us = {OURS: round(times[0], 3), "copy": round(times[1], 3)}
    outcome.floor_us = outcome.us["copy"]
    return outcome


def measure(options: command.Options) -> Iterator[Outcome]:
    with command.threads() as pool:
        functions = [
            pool.submit(tensorcore.compile, kernel.source(), **options)
            for kernel in _KERNELS
        ]
    return map(_compare, _KERNELS, (function.result() for function in functions))
