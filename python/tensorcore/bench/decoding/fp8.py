"""Linear layers in fp8, written in plain PyTorch."""

from typing import Any

import torch

_TYPE = torch.float8_e4m3fn
# A row of zeros gets a scale from this magnitude, and so is not divided by zero.
_MIN_MAGNITUDE = 1e-12


def _quantize_rows(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns a matrix in e4m3, and the column of f32 scales that restores it."""
    x = x.float()
    magnitudes = x.abs().amax(1, keepdim=True).clamp(min=_MIN_MAGNITUDE)
    scales = magnitudes / torch.finfo(_TYPE).max
    return (x / scales).to(_TYPE), scales


class Linear(torch.nn.Module):  # type: ignore[misc]
    """Has a scale for each output channel, and finds one for each token as it runs."""

    def __init__(self, original: torch.nn.Linear) -> None:
        super().__init__()
        weight, scales = _quantize_rows(original.weight.detach())
        self.weight = torch.nn.Parameter(weight, requires_grad=False)
        self.scales = torch.nn.Parameter(scales.view(1, -1), requires_grad=False)
        self.bias = original.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows, scales = _quantize_rows(x.flatten(0, -2))
        y = torch._scaled_mm(
            rows, self.weight.T, scales, self.scales, self.bias, out_dtype=x.dtype
        )
        return y.view(*x.shape[:-1], -1)


def quantize(module: Any) -> None:
    """Replaces the linear layers of a language model, except for its output head."""
    for parent in list(module.get_decoder().modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, torch.nn.Linear):
                setattr(parent, name, Linear(child))
