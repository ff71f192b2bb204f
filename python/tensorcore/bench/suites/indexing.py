"""Times scans and scatters against a copy, and sorts and top-k against PyTorch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import torch

import tensorcore
from tensorcore._testing import frontend
from tensorcore.bench.cases.case import torch_type
from tensorcore.bench.harness import command
from tensorcore.bench.harness.report import OURS, Outcome
from tensorcore.bench.harness.timing import Benchmark

_ROUNDS = 5

_Tensors = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class _Kernel:
    """An op whose first result is checked exactly, against `compute`."""

    group: str
    name: str
    source: str
    new_inputs: Callable[[], _Tensors]
    compute: Callable[..., torch.Tensor]

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        return sum(int(tensor.nbytes) for tensor in inputs)

    def new_result(self) -> torch.Tensor:
        return self.compute(*self.new_inputs()).contiguous()

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.compute(*inputs).double()


def _name(shape: tuple[int, ...], dtype: str) -> str:
    return f"{'x'.join(map(str, shape))}-{dtype}"


def _signs(shape: tuple[int, ...], dtype: str) -> torch.Tensor:
    """Returns -1, 0 or 1 at random, so that sums are exact in any order."""
    return torch.randint(-1, 2, shape, device="cuda").to(torch_type(dtype))


def _scan(shape: tuple[int, ...], dtype: str, dim: int) -> _Kernel:
    return _Kernel(
        "scan",
        f"{_name(shape, dtype)}-dim{dim}",
        frontend.scan(shape, dtype, dim),
        lambda: (_signs(shape, dtype),),
        lambda x: x.double().cumsum(dim).to(x.dtype),
    )


def _scatter(shape: tuple[int, int], count: int, dtype: str, *, adds: bool) -> _Kernel:
    """Rows are added at random indices, or else stored at distinct ones."""

    def new_inputs() -> _Tensors:
        at = torch.randint(shape[0], (count,)) if adds else torch.randperm(shape[0])
        updates = _signs((count, 1, shape[1]), dtype)
        return _signs(shape, dtype), at[:count, None].cuda(), updates

    return _Kernel(
        "scatter",
        f"{'add' if adds else 'put'}-{count}-{_name(shape, dtype)}",
        frontend.scatter(shape, count, dtype, body=frontend.add(dtype) * adds),
        new_inputs,
        lambda x, at, updates: x.index_put((at[:, 0],), updates[:, 0], adds),
    )


def _sort(shape: tuple[int, int], dtype: str, keep: int | None = None) -> _Kernel:
    order = (
        partial(torch.topk, k=keep) if keep else partial(torch.sort, descending=True)
    )
    return _Kernel(
        "top-k" if keep else "sort",
        (f"{keep}-of-" if keep else "") + _name(shape, dtype),
        frontend.sort(shape, dtype, 1, descending=True, keep=keep),
        lambda: (torch.randn(shape, dtype=torch_type(dtype), device="cuda"),),
        lambda x: order(x).values,
    )


def _kernels() -> list[_Kernel]:
    return [
        _scan((1 << 26,), "f32", 0),
        _scan((1 << 25,), "i64", 0),
        _scan((16384, 4096), "f32", 1),
        _scan((512, 128256), "f32", 1),
        _scan((1 << 19, 128), "bf16", 1),
        _scan((8192, 8192), "f32", 0),
        _scan((32, 2048, 1024), "bf16", 1),
        _scatter((16384, 4096), 16384, "bf16", adds=False),
        _scatter((32768, 1024), 4096, "f32", adds=False),
        _scatter((50257, 768), 16384, "f32", adds=True),
        _scatter((8192, 4096), 16384, "bf16", adds=True),
        _scatter((1 << 18, 128), 1 << 18, "f32", adds=True),
        _sort((16384, 64), "f32"),
        _sort((4096, 1000), "f32"),
        _sort((1024, 4096), "bf16"),
        _sort((256, 8192), "f32"),
        _sort((1, 50257), "f32"),
        _sort((64, 128256), "f32"),
        _sort((1, 1 << 24), "f32"),
        _sort((16384, 8), "f32", 2),
        _sort((4096, 256), "bf16", 8),
        _sort((256, 1000), "f32", 5),
        _sort((1, 128256), "f32", 50),
        _sort((64, 50257), "bf16", 40),
        _sort((64, 32768), "f32", 2048),
    ]


def _compare(kernel: _Kernel, function: tensorcore.Function) -> Outcome:
    outcome = Outcome(f"{kernel.group}-{kernel.name}", kernel.group)
    benchmark = Benchmark(kernel)
    orders = kernel.group in ("sort", "top-k")
    indices = torch.empty_like(benchmark.calls[0][-1], dtype=torch.int64)
    moved = benchmark.bytes_moved + orders * int(indices.nbytes)
    source, target = torch.empty(
        2, moved // 512 * 256, dtype=torch.uint8, device="cuda"
    )
    captures = {
        OURS: benchmark.capture(
            (lambda *arrays: function(*arrays, indices)[0]) if orders else function
        ),
        "copy": benchmark.capture(lambda *_: target.copy_(source)),
    }
    if orders:
        captures["eager"] = benchmark.capture(lambda x, _: kernel.compute(x))
    outcome.error = benchmark.error(captures[OURS])
    if outcome.error:
        outcome.void.append(f"{OURS} is wrong: error {outcome.error:.1e}")
    times = benchmark.time(list(captures.values()), _ROUNDS)
    outcome.us = {name: round(us, 3) for name, us in zip(captures, times, strict=True)}
    outcome.floor_us = outcome.us.pop("copy") if orders else outcome.us["copy"]
    return outcome


def measure(options: command.Options) -> Iterator[Outcome]:
    kernels = _kernels()
    with command.threads() as pool:
        functions = [
            pool.submit(tensorcore.compile, kernel.source, **options)
            for kernel in kernels
        ]
    return map(_compare, kernels, (function.result() for function in functions))
