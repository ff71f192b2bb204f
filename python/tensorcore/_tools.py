"""Console scripts that hand the process over to the native tools."""

import os
import signal
import sys
from typing import NoReturn

from tensorcore._files import tool


def _become(name: str) -> NoReturn:
    # Python ignores SIGPIPE, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    path = tool(name)
    try:
        os.execv(path, [str(path), *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: error: cannot run {path}: {error.strerror}")


def tc_opt() -> NoReturn:
    _become("tc-opt")


def tc_compile() -> NoReturn:
    _become("tc-compile")


def tc_run() -> NoReturn:
    _become("tc-run")


def tc_cache() -> NoReturn:
    _become("tc-cache")


def tc_calibrate() -> NoReturn:
    _become("tc-calibrate")


def tc_lsp_server() -> NoReturn:
    _become("tc-lsp-server")
