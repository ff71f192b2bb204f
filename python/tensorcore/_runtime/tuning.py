"""Reports the progress of tuning, and lets the user cancel it."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tensorcore._runtime import capi

Progress = Callable[[int, int], bool | None]

_BAR_WIDTH = 30


def _draw(done: int, total: int) -> None:
    bar = "#" * (_BAR_WIDTH * done // total)
    print(f"\rtuning [{bar:{_BAR_WIDTH}}] {done}/{total}", end="", file=sys.stderr)


def run_with_progress(
    compile_with: Callable[[Any], None], progress: Progress | None
) -> None:
    """Runs `compile_with`, which takes a `TcProgress` callback.

    It runs on another thread, because Python handles Ctrl-C only between bytecodes. An
    interrupt, or an exception in `progress`, cancels the tuning and is raised once the
    results so far are stored.
    """
    draws = progress is None and bool(sys.stderr) and sys.stderr.isatty()
    cancelled, raised = threading.Event(), []

    def report(_: int, done: int, total: int) -> bool:
        try:
            if draws:
                _draw(done, total)
            elif progress and progress(done, total) is False:
                cancelled.set()
        except BaseException as error:
            raised.append(error)
            cancelled.set()
        return not cancelled.is_set()

    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(compile_with, capi.Progress(report)).result()
        finally:
            cancelled.set()
    if draws:
        print("\r\033[K", end="", file=sys.stderr)
    if raised:
        raise raised[0]
