"""Timing many schedules of one product."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future
from typing import Any

import torch

from tensorcore import Error, Function
from tensorcore.bench.cases.case import Case, Contender
from tensorcore.bench.harness.report import log_error
from tensorcore.bench.harness.timing import Race

# Each heat also times cuBLAS and the compiler's choice, as the clock drifts.
_HEAT = 48


class Heats:
    """Loads compiled schedules, and keeps the reason for each that is refused.

    The schedule "" must be among them. It is the compiler's choice.
    """

    def __init__(
        self, case: Case, compiled: dict[str, Future[Function]], pool: Executor
    ) -> None:
        torch.cuda.empty_cache()
        self._case, self._race = case, Race(case)
        self._functions: dict[str, Function] = {}
        self._contenders: dict[str, Contender] = {}
        self.refused: dict[str, str] = {}
        loading = {pin: pool.submit(self._load, c) for pin, c in compiled.items()}
        for pin, loaded in loading.items():
            try:
                self._contenders[pin] = loaded.result()
                self._functions[pin] = compiled[pin].result()
            except Error as error:
                self.refused[pin] = str(error)
        if "" in self.refused:
            raise Error(self.refused[""])

    def _load(self, compiled: Future[Function]) -> Contender:
        # The first launch assembles the kernels, so threads make that one too.
        contender = self._case.ours(compiled.result())
        contender(*self._race.calls[0])
        return contender

    def run(self, rounds: int) -> Iterator[dict[str, Any]]:
        """A record for each schedule. The first, "", is the compiler's choice."""
        race, pins = self._race, list(self._functions)
        baselines = [race.enter(self._case.vendor), race.enter(self._contenders[""])]
        for first in range(0, len(pins), _HEAT):
            heat = pins[first : first + _HEAT]
            entrants = [race.enter(self._contenders[pin]) for pin in heat]
            errors = [race.error(entrant) for entrant in entrants]
            cublas, default, *times = race.time(baselines + entrants, rounds)
            for pin, error, us in zip(heat, errors, times, strict=True):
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
