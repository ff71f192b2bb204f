"""Tests of the generated kernels, which run on the simulator and on a GPU."""
