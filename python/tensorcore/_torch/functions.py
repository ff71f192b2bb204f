"""The compiled functions, which the code that Inductor writes and caches loads here."""

import functools
import warnings
from typing import Any

from tensorcore._function import Function, compile

# The options of `tensorcore.compile`, in a form that can be hashed and written.
Options = tuple[tuple[str, Any], ...]


@functools.cache
def load(source: str, options: Options) -> Function:
    """Kept for the life of the process, as a function that has been launched is."""
    with warnings.catch_warnings():
        # Remarks on layouts point into MLIR that the user never wrote.
        warnings.filterwarnings("ignore", r"(?s)(?!.*warning:)", RuntimeWarning)
        return compile(source, **dict(options))


def untuned(source: str, options: Options) -> Function:
    """For a function that may never run. It raises the `Error` of a refusal."""
    return load(source, tuple(pair for pair in options if pair[0] != "tune"))
