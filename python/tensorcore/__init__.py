"""Compile MLIR to tensor-core kernels, and call them on DLPack arrays."""

from tensorcore._activity import set_log, totals
from tensorcore._error import Error
from tensorcore._files import example
from tensorcore._function import Function, compile

__all__ = ["Error", "Function", "compile", "example", "set_log", "totals"]
