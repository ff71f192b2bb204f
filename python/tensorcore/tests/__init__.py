"""Tests that need a Hopper GPU and PyTorch: `pytest --pyargs tensorcore.tests`."""
