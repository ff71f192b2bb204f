"""Times quantized weights against our own kernel on the same weights in bf16."""

from collections.abc import Iterator
from concurrent.futures import Future

from tensorcore import Error, Function
from tensorcore.bench.cases.case import Implementation, UnsupportedError
from tensorcore.bench.cases.gemm import Gemm
from tensorcore.bench.cases.quantized import Quantized
from tensorcore.bench.cases.registry import case_of, load
from tensorcore.bench.harness import command
from tensorcore.bench.harness.measure import compare
from tensorcore.bench.harness.report import OURS, Outcome
from tensorcore.bench.workloads import Workload

_SIZES = (1, 8, 16, 32, 48, 64, 96, 128)


def _with_rows(workload: Workload, m: int) -> tuple[Quantized, Gemm]:
    try:
        case = case_of(workload | {"m": m})
    except UnsupportedError as reason:
        raise Error(f"{workload['id']} is unsupported: {reason}") from None
    if not isinstance(case, Quantized) or workload["dtype"] != "bf16":
        raise Error(f"{workload['id']} is no bf16 GEMM with quantized weights")
    return case, Gemm(workload | {"m": m})


def _compare(
    name: str,
    m: int,
    case: Quantized,
    ours: Future[Function],
    unquantized: Future[Function],
) -> Outcome:
    def peer() -> list[Implementation]:
        function = unquantized.result()
        return [lambda *arrays: function(*case.dequantized(*arrays[:-1]), arrays[-1])]

    outcome = Outcome(f"{name}@{m}", name)
    compare(case, {OURS: ours.result}, {"our-bf16": peer}, outcome)
    return outcome


def measure(workloads: list[Workload], options: command.Options) -> Iterator[Outcome]:
    comparisons = []
    with command.threads() as pool:
        for workload in workloads:
            for m in _SIZES:
                cases = _with_rows(workload, m)
                ours, unquantized = (
                    pool.submit(load, case, case.source(), options) for case in cases
                )
                comparisons.append((workload["id"], m, cases[0], ours, unquantized))
    return (_compare(*benchmark) for benchmark in comparisons)
