"""Times pinned schedules of GEMM workloads, to fit the cost model to.

A workload may list its own: "schedules": ["tile = [128, 256, 64], stages = 4"].
Otherwise the plausible tiles, roles and clusters are tried.
"""

import argparse
import faulthandler
import sys
from collections.abc import Callable
from typing import Any

from tensorcore import Error
from tensorcore.bench import command, schedules
from tensorcore.bench.workloads import Workload


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def _show(records: list[dict[str, Any]], top: int) -> None:
    right = [record for record in records if record["right"]]
    right.sort(key=lambda record: record["us"] / record["cublas_us"])
    for rank, record in enumerate(right, 1):
        if rank <= top or not record["schedule"]:
            print(
                f"  {rank:3}. {record['us']:8.1f} us "
                f"{record['cublas_us'] / record['us']:.3f} of cuBLAS  "
                f"{record['schedule'] or 'the choice of the compiler'}"
            )
    for record in records:
        if not record["right"]:
            print(f"  WRONG, with error {record['error']}: '{record['schedule']}'")


def _sweep(
    workload: Workload,
    listed: list[str],
    arguments: argparse.Namespace,
    log: Callable[[dict[str, Any]], None],
) -> bool:
    """Returns whether every result was right."""
    import torch

    from tensorcore.bench.case import UnsupportedError
    from tensorcore.bench.gemm import Gemm
    from tensorcore.bench.heats import Heats

    print(workload["id"], flush=True)
    try:
        if workload["op"] != "gemm":
            raise UnsupportedError(f"the op {workload['op']}")
        gemm = Gemm(workload, arguments.chip)
    except UnsupportedError as reason:
        print(f"  unsupported: {reason}")
        return True
    sm_count = torch.cuda.get_device_properties(0).multi_processor_count
    pins = listed or schedules.plausible(workload["m"], workload["n"], sm_count)
    try:
        heats = Heats(gemm, pins, arguments.jobs)
    except Error as error:
        print(f"  failed: {error}")
        return False
    for pin, refusal in heats.refused.items():
        if listed or "does not fit" not in refusal:
            print(f"  refused '{pin}': {refusal.splitlines()[0]}")
    records = []
    for record in heats.run(arguments.rounds):
        log(workload | record)
        records.append(record)
    _show(records, arguments.top)
    print(f"  {len(records)} timed, {len(heats.refused)} refused", flush=True)
    return all(record["right"] for record in records)


def main() -> int:
    parser = command.Parser("python -m tensorcore.bench.sweep", __doc__)
    for flag, default, meaning in (
        ("--rounds", 3, "timings of each schedule, of which the median counts"),
        ("--jobs", None, "threads that compile"),
        ("--top", 3, "how many of the fastest schedules to print"),
        ("--timeout", 120, "seconds for one workload, in case a kernel hangs"),
    ):
        parser.add_argument(flag, type=_positive, default=default, help=meaning)
    arguments = parser.parse_intermixed_args()
    right = True
    try:
        plan = [(w, schedules.listed(w)) for w in command.read_workloads(arguments)]
        print(command.require_gpu())
        with command.open_log(arguments.log) as log:
            for workload, listed in plan:
                faulthandler.dump_traceback_later(arguments.timeout, exit=True)
                right &= _sweep(workload, listed, arguments, log)
    except Error as error:
        parser.error(str(error))
    finally:
        faulthandler.cancel_dump_traceback_later()
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
