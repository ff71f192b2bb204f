#!/usr/bin/env python3
"""Holds the sources under lib to the dependencies that their folders declare.

Each folder with a CMakeLists.txt is a library, and `tensorcore_library(USES ...)`
lists the libraries that it uses. These rules apply:

  1. The libraries do not use each other in a cycle.
  2. A source includes only its own library and those that it uses, directly or not.
  3. A kernel family is included only by a library that names it directly.
  4. A NO_MLIR library includes no header of MLIR.
  5. Only the libraries that define, raise, check or generate an op name its class.
     All others go through `ScheduledOp` and `KernelFamily`.
"""

import argparse
import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_DECLARATION = re.compile(r"^tensorcore_library\(([^)]*)\)", re.MULTILINE)
_INCLUDE = re.compile(r'#?include "([^"]+)"')
_FAMILY_OP = re.compile(r"\b(?:\w*Gemm|Conv|Conv\w+Grad|Attention\w*|Contraction)Op\b")
_MAY_NAME_OPS = (
    "Dialect/TensorCore/",
    "Conversion/Frontend/",
    "Conversion/Import/",
    "Check/",
    "Kernels/",
)


@dataclass(frozen=True)
class Library:
    uses: frozenset[str]
    has_mlir: bool


def read_libraries(root: Path) -> dict[str, Library]:
    """Maps each library's folder, relative to `root`, to its declaration."""

    def find(pattern: str) -> list[str]:
        lists = root.glob(f"{pattern}/CMakeLists.txt")
        return [path.parent.relative_to(root).as_posix() for path in lists]

    libraries = {}
    for folder in find("**"):
        text = (root / folder / "CMakeLists.txt").read_text(encoding="utf-8")
        if declaration := _DECLARATION.search(text):
            flags, _, patterns = declaration[1].partition("USES")
            # A pattern that matches nothing stays, and is reported as unknown.
            uses = [name for each in patterns.split() for name in find(each) or [each]]
            libraries[folder] = Library(frozenset(uses), "NO_MLIR" not in flags)
    return libraries


def find_owner(path: Path, libraries: dict[str, Library]) -> str | None:
    folders = (parent.as_posix() for parent in path.parents)
    return next((folder for folder in folders if folder in libraries), None)


def find_allowed(libraries: dict[str, Library]) -> dict[str, set[str]]:
    """Maps each library to those that it may include. Raises on a cycle."""
    graph = {name: library.uses for name, library in libraries.items()}
    allowed: dict[str, set[str]] = {}
    for name in graphlib.TopologicalSorter(graph).static_order():
        indirect = {each for used in graph[name] for each in allowed[used]}
        shared = {each for each in indirect if not each.startswith("Kernels/")}
        allowed[name] = {name, *graph[name], *shared}
    return allowed


def check(root: Path) -> Iterator[str]:
    libraries = read_libraries(root)
    unknown = {used for each in libraries.values() for used in each.uses} - {*libraries}
    if unknown:
        yield f"{root}: no library is called {', '.join(sorted(unknown))}"
        return
    try:
        allowed = find_allowed(libraries)
    except graphlib.CycleError as error:
        yield f"{root}: the libraries form a cycle: {' -> '.join(error.args[1])}"
        return

    for path in sorted(root.rglob("*")):
        if path.suffix not in (".h", ".cpp", ".td"):
            continue
        owner = find_owner(path.relative_to(root), libraries)
        if not owner:
            yield f"{path}: it is in no library"
            continue
        lines = path.read_text(encoding="utf-8").splitlines()
        for number, line in enumerate(lines, 1):
            place = f"{path}:{number}: {owner}"
            op = _FAMILY_OP.search(line)
            if op and not f"{owner}/".startswith(_MAY_NAME_OPS):
                yield f"{place} may not name {op[0]}"
            if not (include := _INCLUDE.match(line)):
                continue
            used = find_owner(Path(include[1]), libraries)
            if used and used not in allowed[owner]:
                yield f"{place} may not include {used}"
            if include[1].startswith("mlir/") and not libraries[owner].has_mlir:
                yield f"{place} may not include MLIR"
            if include[1].startswith("."):
                yield f"{place} must name a header by its path under lib"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = Path(__file__).resolve().parents[1] / "lib"
    parser.add_argument("root", nargs="?", type=Path, default=default)
    if errors := list(check(parser.parse_args().root)):
        sys.exit("\n".join(errors))


if __name__ == "__main__":
    main()
