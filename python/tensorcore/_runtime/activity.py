"""The runtime's log and its counters."""

from collections.abc import Callable

from tensorcore._error import Error
from tensorcore._runtime import capi

# These follow the order of the enums `TcLogLevel` and `TcTotal`.
_LEVELS = ("off", "error", "warning", "info", "debug")
_TOTALS = ("calls", "launches", "operations", "compiles", "memory_hits", "disk_hits")

# Writers are never freed, because another thread may still be inside a replaced one.
_writers: list[object] = []


def set_log(level: str, write: Callable[[str, str], object] | None = None) -> None:
    """Sets the log level: "off", "error", "warning", "info" or "debug".

    `write(level, text)` receives each message, and may be called on any thread. Without
    it, messages go to standard error.
    """
    if level not in _LEVELS:
        raise Error(f"there is no level {level!r}; they are {', '.join(_LEVELS)}")
    writer = capi.LogWriter()
    if write:
        writer = capi.LogWriter(
            lambda _, index, message: write(_LEVELS[index], capi.text(message))
        )
        _writers.append(writer)
    capi.library().tcSetLog(_LEVELS.index(level), writer, None)


def totals() -> dict[str, int]:
    """Returns this process's counters.

    The keys are "calls", "launches" (of kernels), "operations" (two per multiply-add),
    "compiles", and the compilation cache's "memory_hits" and "disk_hits".
    """
    read = capi.library().tcGetTotal
    return {name: int(read(number)) for number, name in enumerate(_TOTALS)}
