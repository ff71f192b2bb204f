"""Writes docs/examples/torch-*.mlir by exporting PyTorch modules with torch-mlir.

pip install torch torch-mlir && python tools/export-examples.py
"""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn
from torch_mlir import fx

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"


class Bottleneck(nn.Module):
    def __init__(self, channels: int, narrow: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(channels, narrow, 1, bias=False),
            nn.BatchNorm2d(narrow),
            nn.ReLU(),
            nn.Conv2d(narrow, narrow, 3, padding=1, bias=False),
            nn.BatchNorm2d(narrow),
            nn.ReLU(),
            nn.Conv2d(narrow, channels, 1, bias=False),
            nn.BatchNorm2d(channels),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.branch(x) + x)


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, width = x.shape
        q, k, v = (
            part.view(batch, length, self.heads, -1).transpose(1, 2)
            for part in self.qkv(self.norm(x)).chunk(3, -1)
        )
        weights = (q @ k.transpose(2, 3) * q.shape[-1] ** -0.5).softmax(-1)
        x = x + self.out((weights @ v).transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(x)


def models() -> Iterator[tuple[str, nn.Module, tuple[int, ...]]]:
    """Yields each model with its name and the shape of its input.

    The models are small, because the exported files embed their weights.
    """
    torch.manual_seed(0)
    yield "mlp", nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 8)), (24, 16)
    yield "bottleneck", Bottleneck(32, 8), (2, 32, 8, 8)
    yield "transformer", TransformerBlock(16, 2), (2, 24, 16)


def main() -> None:
    for name, model, shape in models():
        # A new norm's scale and shift are the identity, which would exercise nothing.
        for tensor in model.state_dict().values():
            if tensor.dim() == 1:
                tensor.uniform_(0.5, 1.5)
        module = fx.export_and_import(
            model.half().eval(),
            torch.zeros(shape, dtype=torch.half),
            output_type="linalg-on-tensors",
            func_name=name,
        )
        (EXAMPLES / f"torch-{name}.mlir").write_text(str(module))


if __name__ == "__main__":
    main()
