"""The flags, the log and the exit status that the benchmarks of models share."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from tensorcore import Error
from tensorcore.bench.harness import command, report
from tensorcore.bench.models import catalog, workers


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**6:
        raise argparse.ArgumentTypeError(f"'{text}' is no integer from 1 to 999999")
    return int(text)


def new_parser(
    program: str, description: str | None, default: str
) -> argparse.ArgumentParser:
    """`default` says which models run if none is named."""
    parser = argparse.ArgumentParser(program, description=description)
    add = parser.add_argument
    add("names", nargs="*", metavar="GROUP|ID", help=f"by default {default}")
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
    add("--cache", type=Path, metavar="DIR", help="keep PyTorch's caches here")
    add(
        "--jobs",
        type=positive,
        metavar="N",
        help="the max number of models that compile at once; by default one per core",
    )
    add(
        "--timeout",
        type=positive,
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


def run(
    arguments: argparse.Namespace,
    models: Sequence[catalog.Model],
    new_rules: Callable[..., workers.Stages],
    logged: dict[str, Any],
) -> list[report.Outcome]:
    """Races the models, and adds the fields in `logged` to each line of the log.

    `new_rules` takes the fields of `race.Rules`. It may import PyTorch.
    """
    print(gpu := command.require_gpu(), flush=True)
    import torch

    versions = _library_versions(models)
    peer = None if arguments.peer == "none" else arguments.peer
    rules = new_rules(
        peer=peer,
        tune=arguments.tune,
        report=arguments.report,
        profile=arguments.profile,
        cache=arguments.cache and _make_directory(arguments.cache),
    )
    # The log shows every departure from the default method.
    flags = {name: True for name in ("tune", "cache") if getattr(arguments, name)}
    # Tuning times kernels while it compiles, so it cannot share the GPU.
    is_tuning = arguments.tune or arguments.peer == "max-autotune"
    jobs = arguments.jobs or (1 if is_tuning else len(os.sched_getaffinity(0)))
    gib = torch.cuda.get_device_properties(0).total_memory / 2**30
    setting = logged | flags | {"gpu": gpu, "versions": versions}
    outcomes: list[report.Outcome] = []
    with command.open_log(arguments.log, "a") as log:
        for outcome in workers.run(
            models, rules, jobs=jobs, gib=gib, timeout=arguments.timeout
        ):
            outcome.left_out = [] if peer else ["inductor"]
            outcomes.append(outcome)
            log(outcome.log_line() | setting)
            print(outcome, flush=True)
    return outcomes


def main(
    parser: argparse.ArgumentParser,
    race: Callable[[argparse.Namespace], list[report.Outcome]],
) -> int:
    arguments = parser.parse_intermixed_args()
    try:
        outcomes = race(arguments)
    except Error as error:
        sys.exit(f"{parser.prog}: error: {error}")
    print("\nGeometric means of the ratios:", *report.summarize(outcomes), sep="\n")
    return int(any(outcome.void for outcome in outcomes))
