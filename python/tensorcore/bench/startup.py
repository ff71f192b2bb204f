"""Times a cold compile against Triton's, a disk cache hit, and tuning.

Each measurement runs in a new process, which has imported its compiler and has a CUDA
context. It starts from the source, and ends when the first call has finished.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import tensorcore
from tensorcore.bench import workloads
from tensorcore.bench.harness import command
from tensorcore.bench.workloads import Workload

_WORKLOADS = ("square-4096", "bert-qkv", "decode-qkv-16")
_STAGES: dict[str, command.Options | None] = {
    "Triton, cold": None,
    "cold": {},
    "disk hit": {},
    "tuning": {"tune": "true"},
    "tuning for energy": {"tune": "true", "objective": "energy"},
}
_ENERGY_SECONDS = 1.0


def _time_first_calls(
    listed: list[Workload], options: command.Options | None
) -> list[float]:
    import torch

    from tensorcore.bench.cases.gemm import Gemm

    if options is None:
        from tensorcore.bench.peers.triton_gemm import multiply
    else:
        tensorcore.totals()
    seconds = []
    for case in map(Gemm, listed):
        source, arrays = case.source(), (*case.new_inputs(), case.new_result())
        torch.cuda.synchronize()
        start = time.perf_counter()
        if options is None:
            multiply(*arrays)
        else:
            tensorcore.compile(source, **options)(*arrays)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return seconds


def _measure_joules(replay: Callable[[], None], seconds: float) -> float:
    """Returns the energy of one replay, measured between ticks of NVML's counter."""
    import pynvml
    import torch

    pynvml.nvmlInit()
    uuid = torch.cuda.get_device_properties().uuid
    card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
    count = int(_ENERGY_SECONDS / seconds) + 1
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def keep_busy() -> None:
        start.record()
        for _ in range(count):
            replay()
        end.record()
        end.synchronize()

    steps: dict[int, float] = {}
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(keep_busy)
        while not load.done():
            millijoules = pynvml.nvmlDeviceGetTotalEnergyConsumption(card)
            steps.setdefault(millijoules, time.perf_counter())
        load.result()
    first, *_, last = list(steps.items())[2:]
    watts = (last[0] - first[0]) / (last[1] - first[1]) / 1e3
    return float(watts * start.elapsed_time(end) / 1e3 / count)


def _compare_objectives(listed: list[Workload]) -> list[str]:
    from tensorcore.bench.cases.gemm import Gemm
    from tensorcore.bench.harness.timing import Benchmark

    choices: list[command.Options] = [
        {"deterministic": "true"},
        {"objective": "time"},
        {"objective": "energy"},
    ]
    rows = []
    for workload in listed:
        case = Gemm(workload)
        benchmark = Benchmark(case)
        calls = len(benchmark.calls)
        captures = [
            benchmark.capture(tensorcore.compile(case.source(), **o)) for o in choices
        ]
        cells = [workload["id"]]
        for capture, us in zip(captures, benchmark.time(captures, 9), strict=True):
            joules = _measure_joules(capture.graph.replay, us * calls / 1e6) / calls
            cells.append(f"{us:.1f} us, {joules * 1e3:.1f} mJ")
        rows.append(f"| {' | '.join(cells)} |")
    return rows


def _in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    argparse.ArgumentParser(
        "python -m tensorcore.bench.startup", None, __doc__
    ).parse_args()
    listed = workloads.select(workloads.load(workloads.DEFAULT_LIST), _WORKLOADS)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TENSORCORE_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = folder
        try:
            print(command.require_gpu())
            print(f"| Seconds | {' | '.join(w['id'] for w in listed)} |")
            for stage, options in _STAGES.items():
                times = _in_new_process(_time_first_calls, listed, options)
                print(f"| {stage} | {' | '.join(f'{t:.3f}' for t in times)} |")
            print("\n| A call | The cost model's | For time | For energy |")
            print("\n".join(_compare_objectives(listed)))
        except tensorcore.Error as reason:
            sys.exit(f"error: {reason}")


if __name__ == "__main__":
    main()
