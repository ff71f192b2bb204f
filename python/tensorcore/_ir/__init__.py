"""Builds the MLIR text of the functions that the package compiles."""
