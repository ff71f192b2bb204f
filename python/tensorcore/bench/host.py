"""Times the host's work for a cached call against PyTorch's, and looks for leaks.

Calls are timed in bursts that begin on an idle GPU and cannot fill its queue, so that
no call waits for a kernel.
"""

import argparse
import gc
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import tensorcore
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.bench.harness import command

# These are M, N and K of a small GEMM, a large one, a split-K one and a ragged one.
_SIZES = [(256, 256, 256), (4096, 4096, 4096), (16, 4096, 14336), (100, 1024, 1024)]
_BURST = 100

Calls = dict[str, Callable[[], object]]


def _comparisons(m: int, n: int, k: int) -> dict[str, Calls]:
    """Returns groups of equivalent calls. The first call of each group is the peer."""
    import torch

    a, b, c, bias = (
        torch.randn(shape, dtype=torch.bfloat16, device="cuda")
        for shape in ((m, k), (k, n), (m, n), (n,))
    )
    w = b.T.contiguous()
    types = Matrix(m, k, "bf16"), Matrix(k, n, "bf16"), Matrix(m, n, "bf16")
    function = tensorcore.compile(gemm_source(*types, "NN"))
    linear = torch.nn.functional.linear
    return {
        "a new result": {
            "torch.matmul": lambda: torch.matmul(a, b),
            "tensorcore.matmul": lambda: tensorcore.matmul(a, b),
            "function": lambda: function(a, b),
        },
        "out=": {
            "torch.matmul": lambda: torch.matmul(a, b, out=c),
            "tensorcore.matmul": lambda: tensorcore.matmul(a, b, out=c),
            "function": lambda: function(a, b, out=c),
        },
        "a bias": {
            "functional.linear": lambda: linear(a, w, bias),
            "tensorcore.linear": lambda: tensorcore.linear(a, w, bias),
        },
    }


def _time(calls: Calls, rounds: int, wait: Callable[[], None]) -> dict[str, float]:
    """Returns each call's microseconds. The calls alternate, after a warm-up round."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in random.sample(list(calls.items()), len(calls)):
            wait()
            start = time.perf_counter()
            for _ in range(_BURST):
                call()
            samples[name].append((time.perf_counter() - start) * 1e6 / _BURST)
    return {name: statistics.median(own[1:]) for name, own in samples.items()}


def _memory() -> list[int]:
    """Returns resident bytes, Python's allocated blocks, and bytes used on the GPU."""
    import torch

    torch.cuda.synchronize()
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    free, total = torch.cuda.mem_get_info()
    return [pages * os.sysconf("SC_PAGE_SIZE"), sys.getallocatedblocks(), total - free]


def _growth(call: Callable[[], object], count: int) -> list[int]:
    readings = []
    # The first run lets the driver's queue and the pools grow to their full sizes.
    for calls in (count // 20, count):
        for _ in range(calls):
            call()
        readings.append(_memory())
    return [after - before for before, after in zip(*readings, strict=True)]


def _report(rounds: int, count: int) -> None:
    import torch

    print("| M x N x K | With | Call | Host us | Peer's over this |")
    print("|---|---|---|---|---|")
    for m, n, k in _SIZES:
        for comparison, calls in _comparisons(m, n, k).items():
            times = _time(calls, rounds, torch.cuda.synchronize)
            peer = next(iter(times.values()))
            for name, us in times.items():
                cells = f"{m} x {n} x {k} | {comparison} | {name} | {us:.2f}"
                print(f"| {cells} | {peer / us:.2f} |", flush=True)

    print(f"\n| Growth in {count} calls | Resident bytes | Python blocks | GPU bytes |")
    print("|---|---|---|---|")
    # The second size needs a workspace.
    for m, n, k in (_SIZES[0], (16, 256, 16384)):
        for name, call in _comparisons(m, n, k)["a new result"].items():
            cells = " | ".join(map(str, _growth(call, count)))
            print(f"| {name}, {m} x {n} x {k} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m tensorcore.bench.host", None, __doc__)
    parser.add_argument("--rounds", type=int, default=50, help="bursts of each call")
    parser.add_argument("--calls", type=int, default=10**6, help="to watch memory for")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.calls) < 1:
        parser.error("--rounds and --calls must be at least 1")
    try:
        print(command.require_gpu())
        _report(arguments.rounds, arguments.calls)
    except tensorcore.Error as reason:
        sys.exit(f"error: {reason}")


if __name__ == "__main__":
    main()
