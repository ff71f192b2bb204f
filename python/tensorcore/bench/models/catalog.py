"""The lists of models, which hold one JSON object on each line."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from tensorcore.bench import workloads

STOCK_LIST = Path(__file__).with_name("stock.jsonl")
# Nothing is optimized for these models, so they show what carries over to others.
HELD_OUT_LIST = Path(__file__).with_name("held-out.jsonl")


@dataclass(frozen=True)
class Model:
    id: str
    group: str
    # What one call does. `programs.py` has the tasks.
    task: str
    # The name of a model in timm, or a `model_type` of transformers.
    architecture: str
    batch: int
    # The side of an image, the length of a sequence, or the capacity of a KV cache.
    length: int
    # An estimate of the GPU memory that the process holds while it compiles.
    gib: float
    # The arguments that differ from the library's defaults.
    config: dict[str, Any] = field(default_factory=dict)
    # An error that passes however small the peer's is. A mixture of experts needs
    # more, because one rounding can send a token to another expert.
    tolerance: float = 0.02

    @property
    def library(self) -> str:
        is_vision = self.task in ("classify", "train-classifier")
        return "timm" if is_vision else "transformers"

    @property
    def trains(self) -> bool:
        return self.task in ("train-classifier", "train-decoder")

    def with_batch(self, batch: int) -> Self:
        gib = self.gib * max(1, batch / self.batch)
        return dataclasses.replace(self, batch=batch, gib=gib)


def read(paths: Sequence[Path], names: Sequence[str]) -> list[Model]:
    """Returns the listed models whose id or group is in `names`, or else all."""
    lines = [line for path in paths for line in path.read_bytes().splitlines()]
    chosen = workloads.select(list(map(json.loads, lines)), names, "model")
    return [Model(**fields) for fields in chosen]


def select(names: Sequence[str]) -> list[Model]:
    """Returns the models whose id or group is in `names`, or else the stock list."""
    return read([STOCK_LIST, HELD_OUT_LIST] if names else [STOCK_LIST], names)
