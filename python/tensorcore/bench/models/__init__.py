"""Races stock models from transformers and timm under `torch.compile`."""
