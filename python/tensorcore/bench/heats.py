"""Timing many schedules of one GEMM."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from tensorcore import Error, Function
from tensorcore.bench.gemm import Gemm
from tensorcore.bench.race import Race
from tensorcore.bench.report import log_error

# Each heat also times cuBLAS and the compiler's choice, as the clock drifts.
_HEAT = 32


class Heats:
    """Compiles `schedules`, and keeps the reason for each that is refused."""

    def __init__(self, gemm: Gemm, schedules: list[str], jobs: int | None) -> None:
        torch.cuda.empty_cache()
        self._gemm, self._race = gemm, Race(gemm)
        self.refused: dict[str, str] = {}
        pins = list(dict.fromkeys(["", *schedules]))
        with ThreadPoolExecutor(jobs) as pool:
            loaded = zip(pins, pool.map(self._load, pins), strict=True)
            self._functions = {pin: function for pin, function in loaded if function}
        if "" in self.refused:
            raise Error(self.refused[""])

    def _load(self, schedule: str) -> Function | None:
        try:
            function = self._gemm.ours(schedule)
            # The first launch loads the kernel, which also overlaps well.
            function(*self._race.calls[0])
        except Error as error:
            self.refused[schedule] = str(error)
            return None
        return function

    def run(self, rounds: int) -> Iterator[dict[str, Any]]:
        """A record for each schedule. The first, "", is the compiler's choice."""
        race, pins = self._race, list(self._functions)
        baselines = [race.enter(self._gemm.cublas), race.enter(self._functions[""])]
        for first in range(0, len(pins), _HEAT):
            heat = pins[first : first + _HEAT]
            entrants = [race.enter(self._functions[pin]) for pin in heat]
            errors = [race.error(entrant) for entrant in entrants]
            cublas, default, *times = race.time(baselines + entrants, rounds)
            for pin, error, us in zip(heat, errors, times, strict=True):
                yield {
                    "schedule": pin,
                    "us": round(us, 3),
                    "cublas_us": round(cublas, 3),
                    "default_us": round(default, 3),
                    "error": log_error(error),
                    "right": error <= self._gemm.tolerance,
                    "explanation": self._functions[pin].explanation.splitlines(),
                }
