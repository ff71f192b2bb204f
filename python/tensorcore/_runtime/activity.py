"""The log and the running totals."""

from collections.abc import Callable

from tensorcore._error import Error
from tensorcore._runtime import capi

# In the order of `TcLogLevel` and of `TcTotal`.
_LEVELS = ("off", "error", "warning", "info", "debug")
_TOTALS = ("calls", "launches", "operations", "compiles", "memory_hits", "disk_hits")

# Another thread may still be in a writer that was replaced.
_writers: list[object] = []


def set_log(level: str, write: Callable[[str, str], object] | None = None) -> None:
    """Logs up to `level`: "off", "error", "warning", "info" or "debug".

    `write` gets each message's level and text, on any thread. Without it, messages go
    to standard error.
    """
    if level not in _LEVELS:
        raise Error(f"there is no level {level!r}; they are {', '.join(_LEVELS)}")
    writer = capi.LogWriter()
    if write:
        writer = capi.LogWriter(
            lambda _, own, message: write(_LEVELS[own], capi.text(message))
        )
        _writers.append(writer)
    capi.library().tcSetLog(_LEVELS.index(level), writer, None)


def totals() -> dict[str, int]:
    """What this process has launched, compiled and found in the cache."""
    read = capi.library().tcGetTotal
    return {name: int(read(number)) for number, name in enumerate(_TOTALS)}
