"""Loads compiled functions. Inductor's generated and cached code imports this."""

import contextlib
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

from tensorcore._runtime.function import Function, compile

# The options of `tensorcore.compile`, in a form that can be hashed and printed.
Options = tuple[tuple[str, Any], ...]

# The references are weak, because the generated code keeps its functions alive.
_loaded: weakref.WeakValueDictionary[object, Function] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def without_remarks() -> Iterator[None]:
    """Hides remarks on layouts, which point into MLIR that the user never wrote."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"(?s)(?!.*warning:)", RuntimeWarning)
        yield


def load(source: str, options: Options) -> Function:
    if function := _loaded.get((source, options)):
        return function
    with without_remarks():
        return _loaded.setdefault((source, options), compile(source, **dict(options)))


def untuned(source: str, options: Options) -> Function:
    """Compiles without tuning, to learn whether the compiler accepts the source."""
    return load(source, tuple(pair for pair in options if pair[0] != "tune"))
