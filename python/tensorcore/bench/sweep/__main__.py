"""Times pinned schedules of GEMMs, for tc-calibrate to fit the cost model to.

The built-in group `fit` runs by default, and `held-out` is for judging a fit. A
workload may list its own: "schedules": ["tile = [128, 256, 64], stages = 4"]. Otherwise
the sweep tries the cost model's best schedules and a sample of the rest.
"""

import argparse
import faulthandler
import sys

from tensorcore import Error
from tensorcore.bench.harness import command
from tensorcore.bench.sweep import schedules


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def main() -> int:
    parser = command.Parser("python -m tensorcore.bench.sweep", __doc__)
    for flag, default, meaning in (
        ("--candidates", 40, "the most schedules to try on a workload"),
        ("--rounds", 5, "timings of each schedule, of which the median counts"),
        ("--jobs", None, "threads that compile"),
        ("--top", 3, "how many of the fastest schedules to print"),
        ("--timeout", 120, "seconds for one workload, in case a kernel hangs"),
    ):
        parser.add_argument(flag, type=_positive, default=default, help=meaning)
    arguments = parser.parse_intermixed_args()
    try:
        workloads = command.read_workloads(arguments, ["fit"])
        plan = [(workload, schedules.listed(workload)) for workload in workloads]
        options = command.compile_options(arguments)
        with command.threads(arguments.jobs) as pool:
            device = pool.submit(schedules.first_device)
            print(command.require_gpu())
            from tensorcore.bench.sweep.sweeper import Sweeper

            target = schedules.target_of(device.result(), arguments.chip)
            with command.open_log(arguments.log) as log:
                right = Sweeper(arguments, options, target, pool, log).run(plan)
    except Error as error:
        parser.error(str(error))
    finally:
        faulthandler.cancel_dump_traceback_later()
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
