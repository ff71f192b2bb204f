"""Times tensorcore beside the best peers, and checks it against float64.

A ratio is the best peer's time over ours, so above 1 tensorcore is faster.
"""

import argparse
import sys

from tensorcore import Error
from tensorcore.bench.harness import command, report

_PEERS = (
    *("cublas", "cublaslt-tuned", "inductor", "grouped_mm", "cudnn", "scaled_mm"),
    *("cusparselt", "cusparselt-tuned", "eager", "bf16", "tinygemm", "flash2"),
)
# The workloads whose weights --dynamic-m takes, unless others are named.
_DYNAMIC = ("llama-qkv", "llama-down")


def _peers(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in _PEERS:
            raise argparse.ArgumentTypeError(
                f"no peer is called '{name}'; the peers are: {', '.join(_PEERS)}"
            )
    return names


def main() -> int:
    parser = command.Parser("tc-bench", __doc__)
    baselines = parser.add_mutually_exclusive_group()
    baselines.add_argument(
        "--peers",
        type=_peers,
        metavar="A,B",
        help=f"run only these of {', '.join(_PEERS)}, which may flatter the ratios",
    )
    baselines.add_argument(
        "--dynamic-m",
        action="store_true",
        help="time a function with dynamic M against static ones, for M to 8192",
    )
    baselines.add_argument(
        "--weights",
        action="store_true",
        help="time quantized weights against our own bf16 kernel, for M to 128",
    )
    baselines.add_argument(
        "--bandwidth",
        action="store_true",
        help="time SIMT kernels against a copy, in place of any workloads",
    )
    baselines.add_argument(
        "--indexing",
        action="store_true",
        help="time scans and scatters against a copy, and sorts against PyTorch",
    )
    baselines.add_argument(
        "--serving",
        action="store_true",
        help="time attention on ragged batches against a copy and FlashAttention 2",
    )
    parser.add_argument(
        "--tune",
        action="store_true",
        help="also tune each workload afresh, and time that",
    )
    arguments = parser.parse_intermixed_args()
    if arguments.tune and (
        arguments.dynamic_m
        or arguments.weights
        or arguments.bandwidth
        or arguments.indexing
        or arguments.serving
    ):
        parser.error("--tune is for comparisons with the peers")
    outcomes = []
    try:
        default: tuple[str, ...] = _DYNAMIC if arguments.dynamic_m else ()
        if arguments.weights:
            default = ("w4-decode",)
        workloads = command.read_workloads(arguments, default)
        options = command.compile_options(arguments)
        print(gpu := command.require_gpu())
        from tensorcore.bench.harness import measure
        from tensorcore.bench.suites import (
            bandwidth,
            dynamic,
            indexing,
            serving,
            weights,
        )

        if arguments.dynamic_m:
            pending = dynamic.measure(workloads, options)
        elif arguments.weights:
            pending = weights.measure(workloads, options)
        elif arguments.bandwidth:
            pending = bandwidth.measure(options)
        elif arguments.indexing:
            pending = indexing.measure(options)
        elif arguments.serving:
            pending = serving.measure(options)
        else:
            pending = measure.measure(
                workloads, options, arguments.peers, tune=arguments.tune
            )
        if arguments.peers:
            print(f"Only these peers run: {', '.join(arguments.peers)}")
        with command.open_log(arguments.log) as log:
            for outcome in pending:
                outcomes.append(outcome)
                log(outcome.log_line() | {"gpu": gpu})
                print(outcome, flush=True)
    except Error as error:
        parser.error(str(error))
    print("\nGeometric means of the ratios:", *report.summarize(outcomes), sep="\n")
    if arguments.dynamic_m:
        print(report.figure("all", outcomes))
    return int(any(outcome.void for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
