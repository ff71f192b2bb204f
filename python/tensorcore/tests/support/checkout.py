"""Finds the checkout of the repository, for tests that need more than the wheel."""

import os
from pathlib import Path

import pytest

_VARIABLE = "TENSORCORE_CHECKOUT"


class Checkout:
    """The folder in $TENSORCORE_CHECKOUT, or the checkout around the working directory.

    A missing file skips the test. If the variable is set, it fails the test instead, so
    that a run of `tools/dev test` cannot pass with tests left out.
    """

    def __init__(self):
        named = os.environ.get(_VARIABLE)
        self._is_required = bool(named)
        folders = Path.cwd(), *Path.cwd().parents
        around = (x for x in folders if (x / "python/tensorcore/tests").is_dir())
        self.root = Path(named).absolute() if named else next(around, None)

    def _give_up(self, reason):
        (pytest.fail if self._is_required else pytest.skip)(reason)

    def glob(self, pattern):
        """Returns the matching paths, of which there must be at least one."""
        if self.root is None:
            self._give_up(
                f"this test needs a checkout: run it in one, or set {_VARIABLE}"
            )
        if not (paths := sorted(self.root.glob(pattern))):
            self._give_up(f"the checkout at {self.root} has no {pattern}")
        return paths

    def path(self, name):
        return self.glob(name)[0]

    @property
    def mock_driver(self):
        """The folder of a libcuda whose GPU logs launches and computes nothing."""
        return self.path("build/test/mock-driver/libcuda.so.1").parent


# This is found on import, because some tests change the working directory.
CHECKOUT = Checkout()
