"""The package's exception."""


class Error(Exception):
    """A program that does not compile, or a call that cannot be launched."""

    __module__ = "tensorcore"
