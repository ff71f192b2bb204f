"""What the command lines of `tc-bench` and the sweep share."""

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from tensorcore import Error
from tensorcore.bench import workloads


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

    def error(self, message: str) -> NoReturn:
        sys.exit(f"{self.prog}: error: {message}")


def read_workloads(arguments: argparse.Namespace) -> list[workloads.Workload]:
    names, path = arguments.names, workloads.DEFAULT_LIST
    if names and (
        names[0].endswith(".jsonl") or os.sep in names[0] or Path(names[0]).is_file()
    ):
        path, names = Path(names[0]), names[1:]
    listed = workloads.load(path)
    if arguments.log and arguments.log.exists() and arguments.log.samefile(path):
        raise Error(f"--log would overwrite the list of workloads, {path}")
    return workloads.select(listed, names)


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
def open_log(path: Path | None) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a writer of whole lines, so that a run cut short keeps its results."""
    try:
        log = (path or Path(os.devnull)).open("w", encoding="utf-8")
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None
    with log:
        yield lambda line: print(json.dumps(line), file=log, flush=True)
