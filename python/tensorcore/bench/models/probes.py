"""Measures a step of a model on the GPU."""

import collections
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import torch

from tensorcore.bench.models.outcome import Kernel

Step = Callable[[], list[torch.Tensor]]
_Key = TypeVar("_Key")

_ROUNDS = 7
_TIMED_STEPS = 2


def in_graph(step: Step) -> Step:
    """Captures the step in a CUDA graph, and returns a step that replays that."""
    graph = torch.cuda.CUDAGraph()
    # `torch.cuda.graph` does not restore the stream if the capture fails.
    with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
        results = step()

    def replay() -> list[torch.Tensor]:
        graph.replay()
        return results

    return replay


def without_guards(step: Step) -> Step:
    """Returns the step without the guards that Dynamo checks on every call."""

    def unguarded() -> list[torch.Tensor]:
        with torch.compiler.set_stance(skip_guard_eval_unsafe=True):
            return step()

    return unguarded


def median_us(steps: Mapping[_Key, Step]) -> dict[_Key, float]:
    """Times the steps in turns. The order flips each round, as the clock drifts."""
    order = list(steps)
    samples: dict[_Key, list[float]] = {key: [] for key in order}
    for _ in range(_ROUNDS):
        order.reverse()
        for key in order:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            # The first step keeps the GPU busy while the others are enqueued.
            steps[key]()
            start.record()
            for _ in range(_TIMED_STEPS):
                steps[key]()
            end.record()
            end.synchronize()
            samples[key].append(start.elapsed_time(end) * 1e3 / _TIMED_STEPS)
    return {key: round(statistics.median(us), 1) for key, us in samples.items()}


def by_total_time(launches: Sequence[tuple[str, float, float]]) -> list[Kernel]:
    """Sums launches, each with its start and its end, by name.

    A dependent launch starts early and waits, so a kernel's time begins only when the
    kernel before it ends.
    """
    times = collections.defaultdict(list)
    busy_until = 0.0
    for name, start, end in sorted(launches, key=lambda launch: launch[2]):
        times[name].append(end - max(start, busy_until))
        busy_until = end
    totals = [(name, len(us), round(sum(us), 1)) for name, us in times.items()]
    return sorted(totals, key=lambda kernel: -kernel[2])


def kernels(step: Step) -> list[Kernel]:
    """Returns all that one step runs on the GPU, including copies and fills."""
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities, acc_events=True) as profile:
        step()
        torch.cuda.synchronize()
    return by_total_time(
        [
            (event.name, event.time_range.start, event.time_range.end)
            for event in profile.events()
            if event.device_type == torch.autograd.DeviceType.CUDA
            and not event.is_user_annotation
        ]
    )
