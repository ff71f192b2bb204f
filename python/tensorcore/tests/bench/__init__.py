"""Tests of the benchmarks. No other test may import `tensorcore.bench`."""
