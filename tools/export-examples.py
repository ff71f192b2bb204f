"""Writes the files of docs/examples that front ends export.

pip install torch torch-mlir jax iree-base-compiler && python tools/export-examples.py
"""

from collections.abc import Iterator
from pathlib import Path

import jax
import torch
from iree.compiler import ir, passmanager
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


class Sampler(nn.Module):
    """Chooses one of each row's 8 likeliest tokens, and counts the choices."""

    def forward(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        best, tokens = logits.float().topk(8)
        rank = (best.softmax(-1).cumsum(-1) < 0.5).sum(-1, keepdim=True)
        chosen = tokens.gather(-1, rank)[:, 0]
        counts = torch.zeros(logits.shape[-1])
        return chosen, counts.index_put((chosen,), torch.ones(len(chosen)), True)


def decoder(
    x: jax.Array, weights: jax.Array, cache: jax.Array, position: jax.Array
) -> tuple[jax.Array, jax.Array]:
    def layer(h: jax.Array, weight: jax.Array) -> tuple[jax.Array, None]:
        return h + jax.nn.relu(h @ weight), None

    x, _ = jax.lax.scan(layer, x, weights)
    return x, jax.lax.dynamic_update_index_in_dim(cache, x, position, 1)


def export_decoder() -> str:
    shapes = (8, 32), (3, 32, 32), (8, 20, 32)
    arrays = [jax.numpy.zeros(shape, "float16") for shape in shapes]
    with ir.Context():
        module = ir.Module.parse(jax.jit(decoder).lower(*arrays, 0).as_text())
        passmanager.PassManager.parse(
            "builtin.module(inline, iree-stablehlo-input-transformation-pipeline)"
        ).run(module.operation)
        return str(module)


def models() -> Iterator[tuple[str, nn.Module, tuple[int, ...]]]:
    """Yields each model with its name and the shape of its input.

    The models are small, because the exported files embed their weights.
    """
    torch.manual_seed(0)
    yield "mlp", nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 8)), (24, 16)
    yield "bottleneck", Bottleneck(32, 8), (2, 32, 8, 8)
    yield "transformer", TransformerBlock(16, 2), (2, 24, 16)
    yield "sampler", Sampler(), (4, 100)


def main() -> None:
    for name, model, shape in models():
        # A new norm's scale and shift are the identity, which would exercise nothing.
        for tensor in model.state_dict().values():
            if tensor.dim() == 1:
                tensor.uniform_(0.5, 1.5)
        given = model.half().eval(), torch.zeros(shape, dtype=torch.half)
        module = fx.export_and_import(
            *given, output_type="linalg-on-tensors", func_name=name
        )
        (EXAMPLES / f"torch-{name}.mlir").write_text(str(module))
        if name == "mlp":
            module = fx.export_and_import(*given, output_type="tosa", func_name=name)
            text = module.operation.get_asm(print_generic_op_form=True)
            (EXAMPLES / "tosa-mlp.mlir").write_text(text)
    (EXAMPLES / "jax-decoder.mlir").write_text(export_decoder())


if __name__ == "__main__":
    main()
