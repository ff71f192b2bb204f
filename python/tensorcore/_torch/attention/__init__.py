"""Attention, whether a model calls PyTorch's SDPA or spells out matmuls and softmax."""
