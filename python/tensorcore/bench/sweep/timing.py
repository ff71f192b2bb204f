"""Times many schedules of one workload."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future
from typing import Any

import torch

from tensorcore import Error, Function
from tensorcore.bench.cases.case import Case, Implementation
from tensorcore.bench.harness.report import log_error
from tensorcore.bench.harness.timing import Benchmark

# Each batch of schedules also times cuBLAS and the compiler's choice, since the GPU's
# clock drifts.
_BATCH = 48


class ScheduleTimer:
    """Loads compiled schedules, and keeps the reason for each that is refused.

    The schedule "" must be among them. It stands for the compiler's choice.
    """

    def __init__(
        self, case: Case, compiled: dict[str, Future[Function]], pool: Executor
    ) -> None:
        torch.cuda.empty_cache()
        self._case, self._benchmark = case, Benchmark(case)
        self._functions: dict[str, Function] = {}
        self._implementations: dict[str, Implementation] = {}
        self.refused: dict[str, str] = {}
        loading = {pin: pool.submit(self._load, c) for pin, c in compiled.items()}
        for pin, loaded in loading.items():
            try:
                self._implementations[pin] = loaded.result()
                self._functions[pin] = compiled[pin].result()
            except Error as error:
                self.refused[pin] = str(error)
        if "" in self.refused:
            raise Error(self.refused[""])

    def _load(self, compiled: Future[Function]) -> Implementation:
        # The first launch assembles the kernels, so it also runs on the pool.
        implementation = self._case.ours(compiled.result())
        implementation(*self._benchmark.calls[0])
        return implementation

    def run(self, rounds: int) -> Iterator[dict[str, Any]]:
        """Yields a record for each schedule, starting with the compiler's choice."""
        benchmark, pins = self._benchmark, list(self._functions)
        baselines = [
            benchmark.capture(self._case.vendor),
            benchmark.capture(self._implementations[""]),
        ]
        for first in range(0, len(pins), _BATCH):
            batch = pins[first : first + _BATCH]
            captures = [benchmark.capture(self._implementations[pin]) for pin in batch]
            errors = [benchmark.error(capture) for capture in captures]
            cublas, default, *times = benchmark.time(baselines + captures, rounds)
            for pin, error, us in zip(batch, errors, times, strict=True):
                yield {
                    "source": self._case.source(pin),
                    "schedule": pin,
                    "us": round(us, 3),
                    "cublas_us": round(cublas, 3),
                    "default_us": round(default, 3),
                    "error": log_error(error),
                    "right": error <= self._case.tolerance,
                    "explanation": self._functions[pin].explanation.splitlines(),
                }
