"""Tests that run kernels: `pytest --pyargs tensorcore.tests`.

`test_execution` needs only NumPy, and runs on the simulator and on any GPU. The other
modules need a Hopper GPU and PyTorch.
"""
