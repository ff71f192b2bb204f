"""Tests of compiling and calling functions: arguments, streams, memory and caches."""
