"""The compiled functions, which the code that Inductor writes and caches loads here."""

import warnings
import weakref
from typing import Any

from tensorcore._runtime.function import Function, compile

# The options of `tensorcore.compile`, in a form that can be hashed and written.
Options = tuple[tuple[str, Any], ...]

# The code that loads a function keeps it alive.
_loaded: weakref.WeakValueDictionary[object, Function] = weakref.WeakValueDictionary()


def load(source: str, options: Options) -> Function:
    if function := _loaded.get((source, options)):
        return function
    with warnings.catch_warnings():
        # Remarks on layouts point into MLIR that the user never wrote.
        warnings.filterwarnings("ignore", r"(?s)(?!.*warning:)", RuntimeWarning)
        return _loaded.setdefault((source, options), compile(source, **dict(options)))


def untuned(source: str, options: Options) -> Function:
    """For a function that may never run. It raises the `Error` of a refusal."""
    return load(source, tuple(pair for pair in options if pair[0] != "tune"))
