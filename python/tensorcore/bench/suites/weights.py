"""Quantised weights, against our own kernel on the same weights in bf16."""

from collections.abc import Iterator
from concurrent.futures import Future

from tensorcore import Error, Function
from tensorcore.bench.cases.case import Contender, UnsupportedError
from tensorcore.bench.cases.gemm import Gemm
from tensorcore.bench.cases.quantized import Quantised
from tensorcore.bench.cases.registry import case_of, load
from tensorcore.bench.harness import command
from tensorcore.bench.harness.measure import compare
from tensorcore.bench.harness.report import OURS, Outcome
from tensorcore.bench.workloads import Workload

_SIZES = (1, 8, 16, 32, 48, 64, 96, 128)


def _with_rows(workload: Workload, m: int) -> tuple[Quantised, Gemm]:
    try:
        case = case_of(workload | {"m": m})
    except UnsupportedError as reason:
        raise Error(f"{workload['id']} is unsupported: {reason}") from None
    if not isinstance(case, Quantised) or workload["dtype"] != "bf16":
        raise Error(f"{workload['id']} is no bf16 product with quantised weights")
    return case, Gemm(workload | {"m": m})


def _compare(
    name: str, m: int, case: Quantised, ours: Future[Function], plain: Future[Function]
) -> Outcome:
    def peer() -> list[Contender]:
        function = plain.result()
        return [lambda *arrays: function(*case.dequantised(*arrays[:-1]), arrays[-1])]

    outcome = Outcome(f"{name}@{m}", name)
    compare(case, {OURS: ours.result}, {"our-bf16": peer}, outcome)
    return outcome


def measure(workloads: list[Workload], options: command.Options) -> Iterator[Outcome]:
    races = []
    with command.threads() as pool:
        for workload in workloads:
            for m in _SIZES:
                cases = _with_rows(workload, m)
                ours, plain = (
                    pool.submit(load, case, case.source(), options) for case in cases
                )
                races.append((workload["id"], m, cases[0], ours, plain))
    return (_compare(*race) for race in races)
