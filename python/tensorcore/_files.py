"""The library, tools and examples that the wheel holds."""

from pathlib import Path

from tensorcore._error import Error

PACKAGE = Path(__file__).parent

LIBRARY = PACKAGE / "lib" / "libTensorCore.so"


def tool(name: str) -> Path:
    return PACKAGE / "bin" / name


def example(name: str) -> Path:
    """The path of an example that comes with the package, such as "linear"."""
    examples = {path.stem: path for path in (PACKAGE / "examples").glob("*.mlir")}
    if name not in examples:
        known = ", ".join(sorted(examples))
        raise Error(f"there is no example {name!r}; the examples are: {known}")
    return examples[name]
