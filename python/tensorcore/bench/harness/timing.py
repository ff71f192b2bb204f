"""Checking and timing contenders on the same data."""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tensorcore.bench.cases.case import Contender, Data, Uneven

# Calls rotate over this many bytes of inputs, and of results: several times L2.
_ROTATION_BYTES = 200 << 20
_MAX_SETS = 64
_MIN_CALLS = 8


@dataclass(frozen=True)
class Entrant:
    """A contender's calls, captured in a graph."""

    graph: torch.cuda.CUDAGraph
    # The graph holds bare addresses, so their owners must stay alive.
    contender: Contender
    results: list[torch.Tensor]


class Race:
    """The data of one workload, shared by everything that is timed on it."""

    def __init__(self, case: Data) -> None:
        torch.manual_seed(0)
        inputs, results = [case.new_inputs()], [case.new_result()]
        read, written = case.bytes_read(inputs[0]), int(results[0].nbytes)
        self.bytes_moved = read + written
        self._sets = sets = min(_MAX_SETS, 1 + _ROTATION_BYTES // read)
        calls = max(_MIN_CALLS, sets)
        buffers = min(calls, 2 + _ROTATION_BYTES // written)
        inputs += [case.new_inputs() for _ in range(sets - 1)]
        results += [case.new_result() for _ in range(buffers - 1)]
        self.calls = [(*inputs[i % sets], results[i % buffers]) for i in range(calls)]

        # No later call overwrites the last one's result, so that one is checked.
        self._expected = case.reference(*self.calls[-1][:-1])
        typical = self._expected.norm() / math.sqrt(self._expected.numel())
        if isinstance(case, Uneven):
            typical = case.typical(self._expected)
        self._scale = self._expected.abs().add_(typical)
        self._stream = torch.cuda.Stream()

    def enter(self, contender: Contender) -> Entrant:
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            # Libraries compile, tune and allocate workspace in their first calls.
            # Constants are packed in the first call that has them.
            for arguments in self.calls[: max(2, self._sets)]:
                contender(*arguments)
            torch.cuda.synchronize()
            # `torch.cuda.graph` would empty the allocator's cache each time.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                results = [contender(*arguments) for arguments in self.calls]
            finally:
                graph.capture_end()
        return Entrant(graph, contender, results)

    def error(self, entrant: Entrant) -> float:
        """The largest |got - exact| / (|exact| + the RMS of exact) of any element.

        It comes from the very graph that is timed. An element that is left
        unwritten makes it huge.
        """
        result = entrant.results[-1]
        result.fill_(math.nan if result.is_floating_point() else -(2**31))
        entrant.graph.replay()
        worst = float((self._expected - result).abs_().div_(self._scale).max())
        return math.inf if math.isnan(worst) else worst

    def time(self, entrants: Sequence[Entrant], rounds: int) -> list[float]:
        """The median microseconds of a call, for each entrant.

        They take turns, in shuffled order, because the clock swings as the card
        holds its power limit, and a fixed order can fall in step with that.
        """
        turns, order = list(range(len(entrants))), random.Random(0)
        laps = []
        # Nothing waits until all is enqueued. So the host runs ahead of the GPU,
        # and a stall of this thread does not show in a time.
        for _ in range(rounds):
            order.shuffle(turns)
            for turn in turns:
                start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
                # The first replay keeps the GPU busy while the second is enqueued.
                entrants[turn].graph.replay()
                start.record()
                entrants[turn].graph.replay()
                end.record()
                laps.append((turn, start, end))
        torch.cuda.synchronize()
        samples: list[list[float]] = [[] for _ in entrants]
        for turn, start, end in laps:
            samples[turn].append(start.elapsed_time(end) * 1e3 / len(self.calls))
        return [statistics.median(times) for times in samples]
