"""Tests of `matmul`, `linear`, `conv` and `attention`, which take arrays."""
