"""The command-line handling that the benchmarks and the sweep share."""

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

from tensorcore import Error
from tensorcore.bench import workloads

# The options of `tensorcore.compile`.
Options = dict[str, Any]


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(
            prog,
            "%(prog)s [WORKLOADS.jsonl] [GROUP|ID ...] [options]",
            description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self.add_argument(
            "names",
            nargs="*",
            metavar="WORKLOADS.jsonl GROUP|ID",
            help="a list (by default the built-in one), and which of it to run",
        )
        self.add_argument(
            "--log", type=Path, metavar="OUT.jsonl", help="write the results here"
        )
        self.add_argument("--chip", help="compile for this chip, and not the GPU's own")
        self.add_argument(
            "--calibration",
            type=Path,
            metavar="FILE",
            help="compile with these constants of the cost model, from tc-calibrate",
        )

    def error(self, message: str) -> NoReturn:
        sys.exit(f"{self.prog}: error: {message}")


def _keep_from_log(arguments: argparse.Namespace, path: Path, what: str) -> None:
    if arguments.log and arguments.log.exists() and arguments.log.samefile(path):
        raise Error(f"--log would overwrite {what}, {path}")


def read_workloads(
    arguments: argparse.Namespace, default: Sequence[str]
) -> list[workloads.Workload]:
    """Returns the workloads that the command line names, or else those in `default`."""
    names = arguments.names or default
    paths = [workloads.DEFAULT_LIST, *([workloads.SWEEP_LIST] if names else [])]
    if arguments.names and (
        names[0].endswith(".jsonl") or os.sep in names[0] or Path(names[0]).is_file()
    ):
        paths, names = [Path(names[0])], names[1:]
    listed = []
    for path in paths:
        listed += workloads.load(path)
        _keep_from_log(arguments, path, "the list of workloads")
    return workloads.select(listed, names)


def compile_options(arguments: argparse.Namespace) -> Options:
    if arguments.calibration and not arguments.calibration.is_file():
        raise Error(f"--calibration: there is no file {arguments.calibration}")
    if arguments.calibration:
        _keep_from_log(arguments, arguments.calibration, "the calibration")
    given = {"chip": arguments.chip, "calibration": arguments.calibration}
    # Stored tuning results would be mistaken for the cost model's choices.
    given["deterministic"] = "true"
    return {name: str(value) for name, value in given.items() if value}


def threads(count: int | None = None) -> ThreadPoolExecutor:
    """Returns a pool to compile on. By default it leaves one core to feed the GPU."""
    return ThreadPoolExecutor(count or max(1, len(os.sched_getaffinity(0)) - 1))


def require_gpu() -> str:
    """Describes the GPU. Modules that import PyTorch are safe to load after this."""
    try:
        import torch
    except ImportError as error:
        raise Error(f"the peers need PyTorch with CUDA: {error}") from None
    if not torch.cuda.is_available():
        raise Error(f"a GPU is needed, and PyTorch {torch.__version__} finds none")
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"


@contextlib.contextmanager
def open_log(
    path: Path | None, mode: str = "w"
) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a function that writes a line at once, so an aborted run keeps its log."""
    try:
        log = (path or Path(os.devnull)).open(mode, encoding="utf-8")
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None
    with log:
        yield lambda line: print(json.dumps(line), file=log, flush=True)
