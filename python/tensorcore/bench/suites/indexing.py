"""Times scans and scatters against a copy, and sorts and top-k against PyTorch."""

import abc
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import torch

import tensorcore
from tensorcore._testing import frontend
from tensorcore.bench.cases.case import Implementation, torch_type
from tensorcore.bench.harness import command
from tensorcore.bench.harness.report import OURS, Outcome
from tensorcore.bench.harness.timing import COPY_BYTES, Benchmark

_ROUNDS = 5

_Tensors = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class _Kernel(abc.ABC):
    """An op on an array, whose result is checked exactly."""

    group: ClassVar[str]
    shape: tuple[int, ...]
    dtype: str

    def name(self) -> str:
        return f"{'x'.join(map(str, self.shape))}-{self.dtype}"

    @abc.abstractmethod
    def source(self) -> str: ...

    @abc.abstractmethod
    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        """Returns the result, if its buffer held zeros."""

    def signs(self, shape: tuple[int, ...]) -> torch.Tensor:
        """Returns -1, 0 or 1 at random, so that sums are exact in any order."""
        return torch.randint(-1, 2, shape, device="cuda").to(torch_type(self.dtype))

    def new_inputs(self) -> _Tensors:
        return (self.signs(self.shape),)

    def new_result(self) -> torch.Tensor:
        return torch.zeros(self.shape, dtype=torch_type(self.dtype), device="cuda")

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        return sum(int(tensor.nbytes) for tensor in inputs)

    def bytes_moved(self, *arrays: torch.Tensor) -> int:
        """Returns the traffic that no implementation can avoid."""
        return self.bytes_read(arrays)

    def ours(self, function: tensorcore.Function) -> Implementation:
        return function

    def peer(self) -> Implementation | None:
        """Returns what to beat, if that is not a copy."""
        return None


@dataclass(frozen=True)
class _Scan(_Kernel):
    group = "scan"
    dim: int

    def name(self) -> str:
        return f"{super().name()}-dim{self.dim}"

    def source(self) -> str:
        return frontend.scan(self.shape, self.dtype, self.dim)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return inputs[0].double().cumsum(self.dim).to(inputs[0].dtype).double()


@dataclass(frozen=True)
class _Scatter(_Kernel):
    """Adds rows in place at random indices, or else stores them at distinct ones."""

    group = "scatter"
    count: int
    adds: bool

    def name(self) -> str:
        return f"{'add' if self.adds else 'put'}-{self.count}-{super().name()}"

    def source(self) -> str:
        body = frontend.add(self.dtype) if self.adds else ""
        return frontend.scatter(
            self.shape, self.count, self.dtype, body=body, in_place=True
        )

    def new_inputs(self) -> _Tensors:
        rows, columns = self.shape
        at = torch.randint(rows, (self.count,)) if self.adds else torch.randperm(rows)
        return at[: self.count, None].cuda(), self.signs((self.count, 1, columns))

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        at, updates = (tensor[:, 0] for tensor in inputs)
        return self.new_result().double().index_add_(0, at, updates.double())

    def bytes_moved(self, *arrays: torch.Tensor) -> int:
        at, updates, result = arrays
        touched = int(at.unique().numel() * result[0].nbytes)
        return self.bytes_read([at, updates]) + touched * (1 + self.adds)


@dataclass(frozen=True)
class _Sort(_Kernel):
    group = "sort"

    def source(self) -> str:
        return frontend.sort(self.shape, self.dtype, 1, descending=True)

    def new_inputs(self) -> _Tensors:
        return (torch.randn(self.shape, dtype=torch_type(self.dtype), device="cuda"),)

    def compute(self, x: torch.Tensor) -> torch.Tensor:
        return x.sort(descending=True).values

    def new_result(self) -> torch.Tensor:
        return torch.zeros_like(self.compute(*self.new_inputs()))

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.compute(*inputs).double()

    def ours(self, function: tensorcore.Function) -> Implementation:
        indices = self.new_result().long()
        return lambda x, values: function(x, values, indices)[0]

    def peer(self) -> Implementation:
        return lambda x, _: self.compute(x)


@dataclass(frozen=True)
class _TopK(_Sort):
    group = "top-k"
    k: int

    def name(self) -> str:
        return f"{self.k}-of-{super().name()}"

    def source(self) -> str:
        return frontend.sort(self.shape, self.dtype, 1, descending=True, keep=self.k)

    def compute(self, x: torch.Tensor) -> torch.Tensor:
        return x.topk(self.k).values


_KERNELS = [
    _Scan((1 << 26,), "f32", 0),
    _Scan((1 << 25,), "f64", 0),
    _Scan((16384, 4096), "f32", 1),
    _Scan((512, 128256), "f32", 1),
    _Scan((1 << 19, 128), "bf16", 1),
    _Scan((8192, 8192), "f32", 0),
    _Scan((32, 2048, 1024), "bf16", 1),
    _Scatter((16384, 4096), "bf16", 16384, adds=False),
    _Scatter((32768, 1024), "f32", 4096, adds=False),
    _Scatter((50257, 768), "f32", 16384, adds=True),
    _Scatter((8192, 4096), "bf16", 16384, adds=True),
    _Scatter((1 << 18, 128), "f32", 1 << 18, adds=True),
    _Sort((16384, 64), "f32"),
    _Sort((4096, 1000), "f32"),
    _Sort((1024, 4096), "bf16"),
    _Sort((256, 8192), "f32"),
    _Sort((1, 50257), "f32"),
    _Sort((64, 128256), "f32"),
    _Sort((1, 1 << 24), "f32"),
    _TopK((16384, 8), "f32", 2),
    _TopK((4096, 256), "bf16", 8),
    _TopK((256, 1000), "f32", 5),
    _TopK((1, 128256), "f32", 50),
    _TopK((64, 50257), "bf16", 40),
    _TopK((64, 32768), "f32", 2048),
]


def _compare(kernel: _Kernel, function: tensorcore.Function) -> Outcome:
    outcome = Outcome(f"{kernel.group}-{kernel.name()}", kernel.group)
    benchmark, ours = Benchmark(kernel), kernel.ours(function)
    # Each replay of a graph would add a scatter's updates again.
    *inputs, result = benchmark.calls[0]
    ours(*inputs, result)
    outcome.error = float((kernel.reference(*inputs) - result).abs().max())
    if outcome.error != 0:
        outcome.void.append(f"{OURS} is wrong: error {outcome.error:.1e}")

    source, target = torch.empty(2, COPY_BYTES, dtype=torch.uint8, device="cuda")
    rivals: dict[str, Implementation] = {
        OURS: ours,
        "copy": lambda *_: target.copy_(source),
    }
    if peer := kernel.peer():
        rivals["eager"] = peer
    times = benchmark.time(list(map(benchmark.capture, rivals.values())), _ROUNDS)
    times[1] *= kernel.bytes_moved(*inputs, result) / (2 * COPY_BYTES)
    outcome.us = {name: round(us, 3) for name, us in zip(rivals, times, strict=True)}
    outcome.floor_us = outcome.us.pop("copy") if peer else outcome.us["copy"]
    return outcome


def measure(options: command.Options) -> Iterator[Outcome]:
    with command.threads() as pool:
        functions = [
            pool.submit(tensorcore.compile, kernel.source(), **options)
            for kernel in _KERNELS
        ]
    return map(_compare, _KERNELS, (function.result() for function in functions))
