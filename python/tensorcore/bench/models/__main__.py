"""Races stock models under torch.compile: its default back end against tensorcore.

The models come from transformers and timm, with random weights. A ratio is the peer's
time over ours, so above 1 tensorcore is faster. A wrong result voids it.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from tensorcore import Error
from tensorcore.bench.harness import command, report
from tensorcore.bench.models import catalog, workers

_PROGRAM = "python -m tensorcore.bench.models"


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**6:
        raise argparse.ArgumentTypeError(f"'{text}' is no integer from 1 to 999999")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(_PROGRAM, description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="GROUP|ID", help="by default all but held-out")
    add("--log", type=Path, metavar="OUT.jsonl", help="append the results here")
    add(
        "--peer",
        choices=("inductor", "max-autotune", "none"),
        default="inductor",
        help="the contender besides tensorcore",
    )
    add("--profile", action="store_true", help="also list the kernels by their time")
    add("--report", action="store_true", help="print the back end's report")
    add("--tune", action="store_true", help="tune our kernels afresh")
    add("--batch", type=_positive, metavar="N", help="in place of each model's own")
    add("--cache", type=Path, metavar="DIR", help="keep PyTorch's caches here")
    add(
        "--jobs",
        type=_positive,
        metavar="N",
        help="the max number of models that compile at once; by default one per core",
    )
    add(
        "--timeout",
        type=_positive,
        default=600,
        metavar="S",
        help="the seconds in which a model must compile",
    )
    return parser


def _library_versions(models: Sequence[catalog.Model]) -> dict[str, str]:
    try:
        return {model.library: metadata.version(model.library) for model in models}
    except metadata.PackageNotFoundError as error:
        raise Error(f"these models need the package {error.name}") from None


def _make_directory(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot make the directory {path}: {error.strerror}") from None
    return path.resolve()


def _race(arguments: argparse.Namespace) -> list[report.Outcome]:
    models = catalog.select(arguments.names)
    if arguments.batch:
        models = [model.with_batch(arguments.batch) for model in models]
    print(gpu := command.require_gpu(), flush=True)
    import torch

    from tensorcore.bench.models.race import Rules

    versions = _library_versions(models)
    rules = Rules(
        peer=None if arguments.peer == "none" else arguments.peer,
        tune=arguments.tune,
        report=arguments.report,
        profile=arguments.profile,
        cache=arguments.cache and _make_directory(arguments.cache),
    )
    # The log shows every departure from the default method.
    flags = {name: getattr(arguments, name) for name in ("batch", "tune", "cache")}
    flags = {name: x if name == "batch" else True for name, x in flags.items() if x}
    # Tuning times kernels while it compiles, so it cannot share the GPU.
    is_tuning = arguments.tune or arguments.peer == "max-autotune"
    jobs = arguments.jobs or (1 if is_tuning else len(os.sched_getaffinity(0)))
    gib = torch.cuda.get_device_properties(0).total_memory / 2**30
    outcomes: list[report.Outcome] = []
    with command.open_log(arguments.log, "a") as log:
        for outcome in workers.run(
            models, rules, jobs=jobs, gib=gib, timeout=arguments.timeout
        ):
            outcome.left_out = [] if rules.peer else ["inductor"]
            outcomes.append(outcome)
            log(outcome.log_line() | flags | {"gpu": gpu, "versions": versions})
            print(outcome, flush=True)
    return outcomes


def main() -> int:
    arguments = _parser().parse_intermixed_args()
    try:
        outcomes = _race(arguments)
    except Error as error:
        sys.exit(f"{_PROGRAM}: error: {error}")
    print("\nGeometric means of the ratios:", *report.summarize(outcomes), sep="\n")
    return int(any(outcome.void for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
