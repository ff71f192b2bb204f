"""Tests that run kernels: `pytest --pyargs tensorcore.tests`.

`test_execution`, `test_convolution` and `test_attention` need only NumPy, and run on
the simulator and on any GPU. The other modules need a Hopper GPU and PyTorch.
"""
