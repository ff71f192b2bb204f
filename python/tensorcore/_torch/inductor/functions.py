"""Loads compiled functions. Inductor's generated and cached code imports this."""

import warnings
import weakref
from typing import Any

from tensorcore._runtime.function import Function, compile

# The options of `tensorcore.compile`, in a form that can be hashed and printed.
Options = tuple[tuple[str, Any], ...]

# The references are weak, because the generated code keeps its functions alive.
_loaded: weakref.WeakValueDictionary[object, Function] = weakref.WeakValueDictionary()


def load(source: str, options: Options) -> Function:
    if function := _loaded.get((source, options)):
        return function
    with warnings.catch_warnings():
        # Remarks on layouts point into MLIR that the user never wrote.
        warnings.filterwarnings("ignore", r"(?s)(?!.*warning:)", RuntimeWarning)
        return _loaded.setdefault((source, options), compile(source, **dict(options)))


def untuned(source: str, options: Options) -> Function:
    """Compiles without tuning, to learn whether the compiler accepts the source."""
    return load(source, tuple(pair for pair in options if pair[0] != "tune"))
