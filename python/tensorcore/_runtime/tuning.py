"""Watching a tuning, and cancelling it."""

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


def watch(compile_with: Callable[[Any], None], progress: Progress | None) -> None:
    """Runs a compile that takes a `TcProgress`.

    It gets a thread of its own, since Python takes Ctrl-C only between its own
    statements. That, or an exception in `progress`, is raised once the results so far
    are stored.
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
