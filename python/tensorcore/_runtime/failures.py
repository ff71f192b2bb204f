"""Reports bad data that a kernel finds after its call has returned."""

import atexit
import sys

from tensorcore._error import Error
from tensorcore._runtime import capi


def poll() -> None:
    """Raises `Error` for the first failure that a kernel has recorded, without waiting.

    A kernel that meets bad data, such as an index out of range, stays in bounds and
    records a failure. The next call, `poll` or `wait` raises it.
    """
    capi.check(capi.library().tcPoll())


def wait() -> None:
    """Synchronizes every GPU that has run a call, and then acts like `poll`."""
    capi.check(capi.library().tcWait())


@atexit.register
def _report_at_exit() -> None:
    """Prints a failure of the process's last call, which no later call will raise."""
    if capi.library.cache_info().currsize:
        try:
            poll()
        except Error as error:
            print(f"tensorcore: error: {error}", file=sys.stderr)
