"""Console scripts that replace the Python process with a native tool."""

import functools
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


tc_cache = functools.partial(_exec, "tc-cache")
tc_calibrate = functools.partial(_exec, "tc-calibrate")
tc_compile = functools.partial(_exec, "tc-compile")
tc_lsp_server = functools.partial(_exec, "tc-lsp-server")
tc_opt = functools.partial(_exec, "tc-opt")
tc_run = functools.partial(_exec, "tc-run")
