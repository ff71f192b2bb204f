"""Measures workloads against their peers."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator, Sequence

import torch

from tensorcore import Function
from tensorcore.bench.cases.case import Case, Implementation, Peers, UnsupportedError
from tensorcore.bench.cases.registry import case_of, load
from tensorcore.bench.harness import command
from tensorcore.bench.harness.report import OURS, TUNED, Outcome
from tensorcore.bench.harness.timing import Benchmark, Capture
from tensorcore.bench.workloads import Workload

# Maps each of our names in an outcome to a getter of its compiled function.
Ours = dict[str, Callable[[], Function]]

_ROUNDS = 9
_TUNING_ROUNDS = 3
# A peer may reduce split-K partials in the result's type, so its tolerance is wider.
_PEER_SLACK = 16

# The bandwidth that the SXM cards sustain in a device-to-device copy.
_H100_BYTES_PER_US = 3.0e6
_H200_BYTES_PER_US = 4.3e6


def _floor_us(arithmetic_us: float, bytes_moved: int) -> float:
    h200 = "H200" in torch.cuda.get_device_name()
    bandwidth = _H200_BYTES_PER_US if h200 else _H100_BYTES_PER_US
    return max(arithmetic_us, bytes_moved / bandwidth)


@contextlib.contextmanager
def _noting_failure(reasons: list[str], who: str) -> Iterator[None]:
    # Peers raise many kinds of exception, and one should not end a long run.
    try:
        yield
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        reasons.append(f"{who} failed: {first_line or type(error).__name__}")


def _fastest(
    benchmark: Benchmark, variants: list[Implementation], tolerance: float
) -> Capture:
    captures: list[Capture] = []
    reasons: list[str] = []
    for variant in variants:
        with _noting_failure(reasons, "a variant"):
            capture = benchmark.capture(variant)
            if (error := benchmark.error(capture)) <= tolerance:
                captures.append(capture)
            else:
                reasons.append(f"wrong result, with error {error:.1e}")
    if not captures:
        raise RuntimeError(reasons[0] if reasons else "it offers no algorithm")
    if len(captures) == 1:
        return captures[0]
    times = benchmark.time(captures, _TUNING_ROUNDS)
    return captures[times.index(min(times))]


def _compare(case: Case, ours: Ours, peers: Peers, outcome: Outcome) -> None:
    benchmark = Benchmark(case)
    outcome.floor_us = round(_floor_us(case.arithmetic_us, benchmark.bytes_moved), 3)
    captures = {}
    for name, function in ours.items():
        with _noting_failure(outcome.void, name):
            captures[name] = benchmark.capture(case.ours(function()))
            error = benchmark.error(captures[name])
            outcome.error = max(error, outcome.error or 0)
            if error > case.tolerance:
                outcome.void.append(
                    f"{name} is wrong: error {error:.1e} > {case.tolerance:.1e}"
                )
    for name, variants in peers.items():
        with _noting_failure(outcome.void, name):
            captures[name] = _fastest(
                benchmark, variants(), _PEER_SLACK * case.tolerance
            )
    times = benchmark.time(list(captures.values()), _ROUNDS)
    outcome.us = {n: round(t, 3) for n, t in zip(captures, times, strict=True)}


def compare(case: Case, ours: Ours, peers: Peers, outcome: Outcome) -> None:
    """Fills in `outcome`, with the reason for any failure."""
    with _noting_failure(outcome.void, "the comparison"):
        torch.cuda.empty_cache()
        _compare(case, ours, peers, outcome)


def _tune(case: Case, options: command.Options) -> Function:
    with tempfile.TemporaryDirectory() as empty:
        tuning = {"deterministic": False, "tune": True, "tuning_db": empty}
        return load(case, case.source(), options | tuning)


def measure(
    workloads: list[Workload],
    options: command.Options,
    only: Sequence[str] | None,
    *,
    tune: bool = False,
) -> Iterator[Outcome]:
    """Yields each workload's outcome, against every peer or `only` those named."""
    outcomes = [Outcome(workload["id"], workload["group"]) for workload in workloads]
    ready = {}
    # All compiling ends before any timing starts.
    with command.threads() as pool:
        for workload, outcome in zip(workloads, outcomes, strict=True):
            try:
                case = case_of(workload)
            except UnsupportedError as reason:
                outcome.unsupported = str(reason)
                continue
            ready[outcome.id] = case, pool.submit(load, case, case.source(), options)
    for outcome in outcomes:
        if outcome.id in ready:
            case, loaded = ready[outcome.id]
            ours: Ours = {OURS: loaded.result}
            if tune:
                ours[TUNED] = functools.partial(_tune, case, options)
            peers = case.peers()
            outcome.left_out = [name for name in peers if only and name not in only]
            for name in outcome.left_out:
                del peers[name]
            compare(case, ours, peers, outcome)
        yield outcome
