"""Runs the installed tools."""

import os
import subprocess

from tensorcore._files import tool

# The time-out of one test.
SECONDS = 120


def run(*command, **environment):
    # A hung child is killed before the test's own time-out ends this process.
    return subprocess.run(
        list(map(str, command)),
        # Pytest edits os.environ between tests, so cases that run in the background
        # must inherit it. A copy can fail halfway.
        env=os.environ | environment if environment else None,
        capture_output=True,
        text=True,
        timeout=SECONDS - 10,
    )


def tc_run(*arguments, **environment):
    return run(tool("tc-run"), *arguments, **environment)
