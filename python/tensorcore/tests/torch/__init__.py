"""Tests of the `torch.compile` back end, and of calls that PyTorch traces."""
