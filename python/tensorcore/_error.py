"""The package's exception."""


class Error(Exception):
    """Raised when a program does not compile, or when a call fails."""

    __module__ = "tensorcore"
