"""Bad data that a kernel finds after its call has returned."""

import atexit
import sys

from tensorcore._error import Error
from tensorcore._runtime import capi


def poll() -> None:
    """Raises the first failure that a kernel has recorded, and does not wait."""
    capi.check(capi.library().tcPoll())


def wait() -> None:
    """Waits for the GPUs that have had a call, and then polls."""
    capi.check(capi.library().tcWait())


@atexit.register
def _tell_unseen() -> None:
    """The last call of a process has no next one to report its failure."""
    if capi.library.cache_info().currsize:
        try:
            poll()
        except Error as error:
            print(f"tensorcore: error: {error}", file=sys.stderr)
