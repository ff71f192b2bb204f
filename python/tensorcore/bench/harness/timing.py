"""Checks and times several implementations on the same data."""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tensorcore.bench.cases.case import Data, Implementation, Result, Uneven

# A copy of this many bytes reaches the full bandwidth, which some other sizes do not.
COPY_BYTES = 1 << 28
# Calls rotate over this many bytes of inputs, and of results, to defeat the L2 cache.
_ROTATION_BYTES = 200 << 20
_MAX_SETS = 64
_MIN_CALLS = 8


@dataclass(frozen=True)
class Capture:
    """An implementation's calls, captured in a CUDA graph."""

    graph: torch.cuda.CUDAGraph
    # The graph holds bare addresses, so their owners must stay alive.
    implementation: Implementation
    results: list[Result]


class Benchmark:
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

    def capture(self, implementation: Implementation) -> Capture:
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            # Libraries compile, tune and allocate workspace in their first calls, and
            # pack each set of weights in the first call that has it.
            for arguments in self.calls[: max(2, self._sets)]:
                implementation(*arguments)
            torch.cuda.synchronize()
            # `torch.cuda.graph` would empty the allocator's cache each time.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                results = [implementation(*arguments) for arguments in self.calls]
            finally:
                graph.capture_end()
        return Capture(graph, implementation, results)

    def error(self, capture: Capture) -> float:
        """Returns the largest |got - exact| / (|exact| + RMS of exact) of any element.

        The result comes from the same graph that is timed. An element that is left
        unwritten makes the error huge.
        """
        result = capture.results[-1]
        for part in result if isinstance(result, tuple) else [result]:
            part.fill_(math.nan if part.is_floating_point() else -(2**31))
        capture.graph.replay()
        if isinstance(result, tuple):
            result = torch.cat([part.flatten(0, -2) for part in result])
        worst = float((self._expected - result).abs_().div_(self._scale).max())
        return math.inf if math.isnan(worst) else worst

    def time(self, captures: Sequence[Capture], rounds: int) -> list[float]:
        """Returns the median microseconds of a call, for each capture.

        The captures alternate in shuffled order, because the clock oscillates as the
        GPU holds its power limit, and a fixed order can fall in step with that.
        """
        indices, order = list(range(len(captures))), random.Random(0)
        events = []
        # Nothing waits until all rounds are enqueued. The host thus runs ahead of the
        # GPU, and a stall of this thread does not show in a time.
        for _ in range(rounds):
            order.shuffle(indices)
            for index in indices:
                start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
                # The first replay keeps the GPU busy while the second is enqueued.
                captures[index].graph.replay()
                start.record()
                captures[index].graph.replay()
                end.record()
                events.append((index, start, end))
        torch.cuda.synchronize()
        samples: list[list[float]] = [[] for _ in captures]
        for index, start, end in events:
            samples[index].append(start.elapsed_time(end) * 1e3 / len(self.calls))
        return [statistics.median(times) for times in samples]
