"""Adds the rates of decoding, and a comparison of replays, to a stock model's race."""

import math
from dataclasses import dataclass
from pathlib import Path

import torch

from tensorcore.bench.decoding import fp8
from tensorcore.bench.harness.report import OURS
from tensorcore.bench.harness.timing import COPY_BYTES
from tensorcore.bench.models import probes
from tensorcore.bench.models.catalog import Model
from tensorcore.bench.models.outcome import ModelOutcome
from tensorcore.bench.models.probes import Step
from tensorcore.bench.models.programs import Program
from tensorcore.bench.models.race import Race, Rules

_COPIES_IN_GRAPH = 8


def step_bytes(program: Program, batch: int) -> int:
    """Returns the bytes of the weights and of the KV cache that a step must read."""
    module = program.module
    # `parameters` yields a tied weight once.
    total = sum(x.nbytes for x in (*module.parameters(), *program.read))
    # An output head that is tied to the embedding reads every row of it anyway.
    embedding = module.get_input_embeddings().weight
    if embedding is not module.get_output_embeddings().weight:
        total += batch * embedding[0].nbytes - embedding.nbytes
    return int(total)


def copy_gbps(device: str) -> float:
    """Times a large copy, and returns the GB that it reads and writes in a second."""
    source, target = torch.empty(2, COPY_BYTES, dtype=torch.uint8, device=device)

    def copies() -> list[torch.Tensor]:
        return [target.copy_(source) for _ in range(_COPIES_IN_GRAPH)]

    (us,) = probes.median_us({"copy": probes.in_graph(copies)}).values()
    return 2 * COPY_BYTES * _COPIES_IN_GRAPH / us / 1e3


def differing_replays(program: Program, replay: Step, count: int) -> int:
    """Returns how many of `count` replays differ in any bit from one before them all.

    The device counts them, so the host waits only at the end.
    """

    def bits() -> torch.Tensor:
        # What the last replay left would hide a write that is late or missing.
        for view in program.written:
            view.zero_()
        (logits,) = replay()
        results = torch.cat([logits.flatten(), torch.stack(program.written).flatten()])
        logits.fill_(math.nan)
        return results.view(torch.uint8)

    first = bits()
    differing = torch.zeros((), dtype=torch.int64, device=first.device)
    for _ in range(count):
        differing += (bits() != first).any()
    return int(differing)


@dataclass(frozen=True)
class DecodingRules(Rules):
    weights: str = "bf16"
    replays: int = 0

    def race(self, model: Model, outcome: ModelOutcome, caches: Path) -> Race:
        return _DecodingRace(self, model, outcome, caches)


class _DecodingRace(Race):
    def __init__(
        self, rules: DecodingRules, model: Model, outcome: ModelOutcome, caches: Path
    ) -> None:
        super().__init__(rules, model, outcome, caches)
        self._replays = rules.replays
        if rules.weights == "fp8":
            fp8.quantize(self._program.module)

    def _time(self) -> dict[str, Step]:
        graphs = super()._time()
        program, outcome, batch = self._program, self._outcome, self._model.batch
        if not graphs:
            outcome.void.append("the step was timed without a CUDA graph")
            return graphs
        gbps = copy_gbps(self._rules.device)
        outcome.set_rates(batch, step_bytes(program, batch), gbps)
        if count := self._replays:
            differing = differing_replays(program, graphs[OURS], count)
            outcome.replays = count
            if differing:
                outcome.void.append(f"{differing} of {count} replays gave other bits")
        return graphs
