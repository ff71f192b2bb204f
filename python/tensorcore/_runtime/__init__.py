"""Compiles functions through the C API, and calls them on any library's arrays.

This package treats MLIR as opaque text, and imports nothing from `_ir`, `_ops` or
`_torch`.
"""
