"""Times tensorcore beside the best peers, and checks it against float64.

A ratio is the best peer's time over ours, so above 1 tensorcore is faster.
"""

import sys

from tensorcore import Error
from tensorcore.bench import command, report


def main() -> int:
    parser = command.Parser("tc-bench", __doc__)
    arguments = parser.parse_intermixed_args()
    outcomes = []
    try:
        workloads = command.read_workloads(arguments)
        print(command.require_gpu())
        from tensorcore.bench.measure import measure

        with command.open_log(arguments.log) as log:
            for workload in workloads:
                outcomes.append(outcome := measure(workload, arguments.chip))
                log(outcome.log_line())
                print(outcome, flush=True)
    except Error as error:
        parser.error(str(error))
    print("\nGeometric means of the ratios:", *report.summarise(outcomes), sep="\n")
    return int(any(outcome.void for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
