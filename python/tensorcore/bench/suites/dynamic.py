"""Times one function with a dynamic M against a static function for each M."""

from collections.abc import Iterator
from concurrent.futures import Future

from tensorcore import Error, Function
from tensorcore.bench.cases.case import Implementation, UnsupportedError
from tensorcore.bench.cases.gemm import Gemm
from tensorcore.bench.cases.registry import case_of, load
from tensorcore.bench.harness import command
from tensorcore.bench.harness.measure import compare
from tensorcore.bench.harness.report import OURS, Outcome
from tensorcore.bench.workloads import Workload

# M takes the powers of two up to 8192, and between them sizes that no tile divides.
_SIZES = sorted({round(2 ** (half / 2)) for half in range(27)})


def _with_rows(workload: Workload, m: int) -> Gemm:
    try:
        case = case_of(workload | {"m": m}) if workload["op"] == "gemm" else None
    except UnsupportedError as reason:
        raise Error(f"{workload['id']} is unsupported: {reason}") from None
    if not isinstance(case, Gemm) or {"sparse", "scaling", "epilogue"} & set(workload):
        raise Error(f"{workload['id']}: only a plain gemm can be given a dynamic M")
    return case


def _compare(
    name: str, m: int, case: Gemm, dynamic: Future[Function], static: Future[Function]
) -> Outcome:
    def peer() -> list[Implementation]:
        return [case.ours(static.result())]

    outcome = Outcome(f"{name}@{m}", name)
    compare(case, {OURS: dynamic.result}, {"static": peer}, outcome)
    return outcome


def measure(workloads: list[Workload], options: command.Options) -> Iterator[Outcome]:
    """Yields a group of outcomes for each workload, which gives the weight's shape."""
    cases = {(w["id"], m): _with_rows(w, m) for w in workloads for m in _SIZES}
    with command.threads() as pool:
        dynamic = {
            name: pool.submit(load, case, case.source(dynamic_m=True), options)
            for (name, m), case in cases.items()
            if m == _SIZES[0]
        }
        static = {
            key: pool.submit(load, case, case.source(), options)
            for key, case in cases.items()
        }
    for (name, m), case in cases.items():
        yield _compare(name, m, case, dynamic[name], static[name, m])
