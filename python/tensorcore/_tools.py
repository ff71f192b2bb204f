"""Console scripts that replace the Python process with a native tool."""

import os
import signal
import sys
from typing import NoReturn

from tensorcore._files import tool


def _exec(name: str) -> NoReturn:
    # Python ignores SIGPIPE, and the tool would inherit that setting.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    path = tool(name)
    try:
        os.execv(path, [str(path), *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: error: cannot run {path}: {error.strerror}")


def tc_opt() -> NoReturn:
    _exec("tc-opt")


def tc_compile() -> NoReturn:
    _exec("tc-compile")


def tc_run() -> NoReturn:
    _exec("tc-run")


def tc_cache() -> NoReturn:
    _exec("tc-cache")


def tc_calibrate() -> NoReturn:
    _exec("tc-calibrate")


def tc_lsp_server() -> NoReturn:
    _exec("tc-lsp-server")
