"""The peers that PyTorch does not provide ready to call."""
