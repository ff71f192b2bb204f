"""Locates the shared library, the tools and the examples inside the package."""

from pathlib import Path

from tensorcore._error import Error

PACKAGE = Path(__file__).parent

LIBRARY = PACKAGE / "lib" / "libTensorCore.so"


def tool(name: str) -> Path:
    return PACKAGE / "bin" / name


def example(name: str) -> Path:
    """Returns the path of an example MLIR file in the package, such as "linear"."""
    examples = {path.stem: path for path in (PACKAGE / "examples").glob("*.mlir")}
    if name not in examples:
        known = ", ".join(sorted(examples))
        raise Error(f"there is no example {name!r}; the examples are: {known}")
    return examples[name]
