#!/usr/bin/env python3
"""Compares what two builds of the compiler make of a corpus of programs.

A refactoring that changes no behavior leaves every output identical. The comparison
needs no GPU and no ptxas, and it builds nothing. The exit status is 0 if all outputs
are identical, 1 if some differ, and 2 if the comparison could not be made.

Each program is named KIND/PROGRAM.CHIP, and has up to five outputs:

  ptx         the PTX of its kernels
  launches    its launch description, without the PTX
  explain     the text of --explain and any remarks, or the message of a refusal
  keys        the digests of the keys under which its tuning results are looked up
  candidates  the cost model's ranking, sampled, for one unpinned GEMM or convolution

The corpus is the file sources.json in the work folder. If that file is missing,
generate.py writes it, which needs the tensorcore package and its `test` extra. Delete
the file to pick up changes to the generators.

The outputs are kept in the work folder under a hash of the build's libTensorCore.so
and of the corpus, so a build compiles each program once. Only the six recordings that
were used last are kept.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
OUTPUTS = ("ptx", "launches", "explain", "keys", "candidates")
KEPT_RECORDINGS = 6
# --quick takes every seventh program of each kind. The stride is coprime to the
# periods with which generate.py cycles through the chips.
QUICK_STRIDE = 7
CANDIDATES = 40
TIMEOUT_SECONDS = 600

_SOURCE = "program.mlir"
_TUNING_FOLDER = "empty-tuning-db"
_KEY = re.compile(rf"{_TUNING_FOLDER}/([0-9a-f]+)\.json".encode())
_CONTRACTION = re.compile(r"\btensorcore\.(gemm|grouped_gemm|conv\w*)\b")


class ComparisonError(Exception):
    """The builds could not be compared."""


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    options: dict[str, object]

    @property
    def kind(self) -> str:
        return self.name.partition("/")[0]

    @property
    def flags(self) -> list[str]:
        pairs = self.options.items()
        return [f"--{name.replace('_', '-')}={value}" for name, value in pairs]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _run(
    tool: Path, folder: Path, *arguments: str
) -> subprocess.CompletedProcess[bytes]:
    """Runs a tool with an empty cache, and without the user's settings."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("TENSORCORE_")
    }
    return subprocess.run(
        [tool, _SOURCE, *arguments],
        cwd=folder,
        env=environment | {"TENSORCORE_CACHE_DIR": str(folder / "cache")},
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )


def _compile(tools: Path, program: Program) -> dict[str, bytes]:
    """Returns the outputs that `program` has."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / _SOURCE).write_text(program.source)
        flags = "--emit=launches", "--explain", *program.flags
        tuning = "--gpu=corpus", f"--tuning-db={_TUNING_FOLDER}"
        done = _run(tools / "tc-compile", folder, *flags, *tuning)
        # A refusal has status 1. Anything else must not pass for an output.
        if done.returncode not in (0, 1):
            raise ComparisonError(
                f"{tools / 'tc-compile'} ended with status {done.returncode} on "
                f"{program.name}:\n{done.stderr.decode(errors='replace')}"
            )
        outputs = {"explain": done.stderr}
        if done.returncode:
            return outputs

        description = json.loads(done.stdout)
        outputs["ptx"] = description.pop("ptx").encode()
        outputs["launches"] = json.dumps(description, indent=1).encode()
        # No tool prints tuning keys. A cache entry lists the files that would hold
        # the program's tuning results, and a file's name is the digest of its key.
        entries = [path for path in folder.glob("cache/**/*") if path.is_file()]
        if keys := {key for path in entries for key in _KEY.findall(path.read_bytes())}:
            outputs["keys"] = b"".join(key + b"\n" for key in sorted(keys))
        is_pinned = "#tensorcore.schedule" in program.source
        if len(_CONTRACTION.findall(program.source)) == 1 and not is_pinned:
            flags = f"--candidates={CANDIDATES}", *program.flags
            done = _run(tools / "tc-calibrate", folder, *flags)
            outputs["candidates"] = done.stdout + done.stderr
        return outputs


class Recording:
    """The outputs of one build, which are compiled when they are first needed."""

    def __init__(self, build: Path, work: Path) -> None:
        self._tools = build.resolve() / "bin"
        self._library = build / "lib/libTensorCore.so"
        for path in (self._tools / "tc-compile", self._library):
            if not path.is_file():
                raise ComparisonError(f"{build} is not a build, as it lacks {path}")
        self._version = _digest(self._library)
        name = f"{self._version}-{_digest(work / 'sources.json')}"
        self.folder = work / "recordings" / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.touch()

    def path(self, program: Program, output: str) -> Path:
        return self.folder / program.name / output

    def read(self, program: Program, output: str) -> bytes | None:
        path = self.path(program, output)
        return path.read_bytes() if path.exists() else None

    def _record(self, program: Program) -> None:
        folder = self.folder / program.name
        folder.parent.mkdir(exist_ok=True)
        outputs = _compile(self._tools, program)
        # The rename keeps an interrupted run from leaving half of a program.
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        (partial / _SOURCE).write_text(program.source)
        (partial / "flags").write_text(" ".join(program.flags) + "\n")
        for output, content in outputs.items():
            (partial / output).write_bytes(content)
        try:
            partial.rename(folder)
        except OSError:
            # Another comparison has recorded the same program in the meantime.
            shutil.rmtree(partial)

    def record(self, programs: list[Program], jobs: int) -> None:
        missing = [p for p in programs if not (self.folder / p.name).exists()]
        if not missing:
            return
        print(f"compiling {len(missing)} programs with {self._tools}", flush=True)
        pool = ThreadPoolExecutor(jobs)
        try:
            list(pool.map(self._record, missing))
        finally:
            pool.shutdown(cancel_futures=True)
            if not self._library.exists() or _digest(self._library) != self._version:
                shutil.rmtree(self.folder)
                raise ComparisonError(f"{self._library} changed while it was in use")


def load_corpus(work: Path) -> list[Program]:
    path = work / "sources.json"
    if not path.exists():
        generator = Path(__file__).with_name("generate.py")
        if subprocess.run([sys.executable, generator, path]).returncode:
            raise ComparisonError(f"{generator} could not write the corpus")
    return [
        Program(name, fields["source"], fields["options"])
        for name, fields in json.loads(path.read_text()).items()
    ]


def select(programs: list[Program], only: str, quick: bool) -> list[Program]:
    kinds = defaultdict(list)
    for program in programs:
        if re.search(only, program.name):
            kinds[program.kind].append(program)
    if not kinds:
        raise ComparisonError(f"no program's name matches '{only}'")
    stride = QUICK_STRIDE if quick else 1
    return [program for kind in kinds.values() for program in kind[::stride]]


def report(
    old: Recording, new: Recording, programs: list[Program], outputs: list[str]
) -> bool:
    """Prints the differences and a table of counts. Returns whether any differ."""
    identical: Counter[tuple[str, str]] = Counter()
    different: Counter[tuple[str, str]] = Counter()
    for program in programs:
        for output in outputs:
            before, after = old.read(program, output), new.read(program, output)
            if before is None and after is None:
                continue
            for row in (program.kind, "total"):
                (identical if before == after else different)[row, output] += 1
            if before != after:
                paths = old.path(program, output), new.path(program, output)
                print(f"{program.name}: {output} differs")
                print("  diff -uN", *(os.path.relpath(path) for path in paths))

    sizes = Counter(program.kind for program in programs)
    sizes["total"] = len(programs)
    print(
        "identical/different".ljust(20), *(f"{x:>10}" for x in ["programs", *outputs])
    )
    for row, size in sizes.items():
        cells = (f"{identical[row, x]}/{different[row, x]}" for x in outputs)
        print(f"{row:20} {size:10}", *(f"{cell:>10}" for cell in cells))
    count = sum(different["total", output] for output in outputs)
    print(f"outputs that differ: {count}")
    return count > 0


def prune(work: Path) -> None:
    folders = sorted((work / "recordings").iterdir(), key=lambda f: f.stat().st_mtime)
    for folder in folders[:-KEPT_RECORDINGS]:
        shutil.rmtree(folder)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("old", type=Path, help="a folder with bin/tc-compile and lib/libTensorCore.so")
    add("new", type=Path, nargs="?", default=BUILD, help="another (default: build)")
    add(
        "--only",
        metavar="PATTERN",
        default="",
        help="take the programs in whose names this regular expression matches, such "
        "as '^attention/' or 'conv.*sm_80'",
    )
    add("--quick", action="store_true", help="take every seventh program of each kind")
    add(
        "--ignore",
        action="append",
        default=[],
        choices=OUTPUTS,
        help="leave an output out of the comparison; may be repeated",
    )
    add("--list", action="store_true", help="print the programs' names, and stop")
    add(
        "-j",
        "--jobs",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="how many programs to compile at once (default: one for each core)",
    )
    add(
        "--work",
        type=Path,
        default=BUILD / "corpus",
        metavar="FOLDER",
        help="where to keep the corpus and the recordings (default: build/corpus)",
    )
    return parser.parse_args()


def main() -> int:
    given = parse_arguments()
    try:
        programs = select(load_corpus(given.work), given.only, given.quick)
        if given.list:
            print(*(program.name for program in programs), sep="\n")
            return 0
        old, new = (Recording(build, given.work) for build in (given.old, given.new))
        prune(given.work)
        for recording in (old, new):
            recording.record(programs, max(given.jobs, 1))
    except (ComparisonError, OSError, re.error, subprocess.TimeoutExpired) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if old.folder == new.folder:
        print("note: both builds have the same libTensorCore.so")
    outputs = [output for output in OUTPUTS if output not in given.ignore]
    return int(report(old, new, programs, outputs))


if __name__ == "__main__":
    sys.exit(main())
