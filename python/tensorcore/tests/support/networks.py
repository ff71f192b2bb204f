"""ResNet-50, BERT and a Llama block with random weights, at any size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


def _conv_and_norm(
    inputs: int, outputs: int, taps: int, stride: int = 1, gain: float = 1
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight)
    norm = nn.BatchNorm2d(outputs)
    # With the default values, a kernel could drop one of these vectors unnoticed.
    nn.init.uniform_(norm.weight, gain / 2, gain)
    nn.init.uniform_(norm.running_var, 0.5, 1.5)
    nn.init.normal_(norm.running_mean, std=0.1)
    nn.init.normal_(norm.bias, std=0.1)
    return nn.Sequential(conv, norm)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.narrow = _conv_and_norm(inputs, width, 1)
        self.middle = _conv_and_norm(width, width, 3, stride)
        # A small gain keeps the sum of many blocks in range.
        self.widen = _conv_and_norm(width, 4 * width, 1, gain=0.5)
        self.shortcut = nn.Identity()
        if stride > 1 or inputs != 4 * width:
            self.shortcut = _conv_and_norm(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.middle(self.narrow(x).relu()).relu()
        return (self.widen(y) + self.shortcut(x)).relu()


class ResNet(nn.Module):
    def __init__(
        self, depths: Sequence[int] = (3, 4, 6, 3), width: int = 64, classes: int = 1000
    ) -> None:
        super().__init__()
        layers = [_conv_and_norm(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
        channels = width
        for stage, depth in enumerate(depths):
            for block in range(depth):
                stride = 2 if stage and not block else 1
                layers.append(Bottleneck(channels, width << stage, stride))
                channels = 4 * width << stage
        self.features = nn.Sequential(*layers)
        self.head = nn.Linear(channels, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images).mean((2, 3)))


def _heads(x: Tensor, size: int) -> Tensor:
    return x.view(*x.shape[:-1], -1, size).transpose(1, 2)


class BertLayer(nn.Module):
    def __init__(self, hidden: int, head_size: int) -> None:
        super().__init__()
        self.head_size = head_size
        self.qkv = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(3))
        self.output = nn.Linear(hidden, hidden)
        self.up, self.down = (
            nn.Linear(hidden, 4 * hidden),
            nn.Linear(4 * hidden, hidden),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(hidden, 1e-12) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (_heads(layer(x), self.head_size) for layer in self.qkv)
        mixed = functional.scaled_dot_product_attention(q, k, v)
        x = self.norms[0](x + self.output(mixed.transpose(1, 2).flatten(2)))
        return self.norms[1](x + self.down(functional.gelu(self.up(x))))


class Bert(nn.Module):
    """BERT's encoder, for one segment with no padding, and without dropout."""

    def __init__(
        self,
        layers: int = 12,
        hidden: int = 768,
        head_size: int = 64,
        words: int = 30522,
    ) -> None:
        super().__init__()
        self.words = nn.Embedding(words, hidden)
        self.positions = nn.Parameter(torch.randn(512, hidden))
        self.norm = nn.LayerNorm(hidden, 1e-12)
        self.layers = nn.Sequential(
            *(BertLayer(hidden, head_size) for _ in range(layers))
        )

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.words(tokens) + self.positions[: tokens.shape[1]]
        return self.layers(self.norm(x))


class LlamaBlock(nn.Module):
    """A Llama block with grouped queries. The defaults are those of Llama 3 8B."""

    def __init__(
        self,
        hidden: int = 4096,
        inner: int = 14336,
        head_size: int = 128,
        kv_heads: int = 8,
        length: int = 2048,
    ) -> None:
        super().__init__()
        self.head_size = head_size
        widths = hidden, kv_heads * head_size, kv_heads * head_size
        self.qkv = nn.ModuleList(nn.Linear(hidden, n, bias=False) for n in widths)
        self.output = nn.Linear(hidden, hidden, bias=False)
        self.gate = nn.Linear(hidden, inner, bias=False)
        self.up = nn.Linear(hidden, inner, bias=False)
        self.down = nn.Linear(inner, hidden, bias=False)
        self.norms = nn.ModuleList(nn.RMSNorm(hidden, 1e-5) for _ in range(2))
        rates = 500_000 ** -(torch.arange(0, head_size, 2) / head_size)
        angles = torch.outer(torch.arange(length), rates).repeat(1, 2)
        self.cos, self.sin = nn.Buffer(angles.cos()), nn.Buffer(angles.sin())

    def _rotate(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        rotated, length = torch.cat([-second, first], -1), x.shape[2]
        return (x * self.cos[:length] + rotated * self.sin[:length]).to(x.dtype)

    def forward(self, x: Tensor) -> Tensor:
        y = self.norms[0](x)
        q, k, v = (_heads(layer(y), self.head_size) for layer in self.qkv)
        mixed = functional.scaled_dot_product_attention(
            self._rotate(q), self._rotate(k), v, is_causal=True, enable_gqa=True
        )
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        y = self.norms[1](x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    # The shape of an input, with the batch first.
    shape: tuple[int, ...]
    # The size of the vocabulary, if the input is tokens.
    words: int = 0

    def build(self, dtype: torch.dtype, device: str) -> nn.Module:
        with torch.device(device):
            return self.make().to(dtype, memory_format=torch.channels_last).eval()

    def new_input(self, dtype: torch.dtype, device: str, batch: int = 0) -> Tensor:
        shape = (batch or self.shape[0], *self.shape[1:])
        if self.words:
            return torch.randint(self.words, shape, device=device)
        x = torch.randn(shape, dtype=dtype, device=device)
        return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x


NETWORKS = {
    "resnet-50": Network(ResNet, (32, 3, 224, 224)),
    "bert-base": Network(Bert, (16, 512), words=30522),
    "llama-block": Network(LlamaBlock, (1, 2048, 4096)),
}
