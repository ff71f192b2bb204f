"""A chain of GEMMs with distinct weights, as the layers of a decoding step form."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, cast

import torch

from tensorcore import Function
from tensorcore._testing.chains import EPSILON, chain_source
from tensorcore.bench.cases.case import Case, Implementation, Peers, UnsupportedError
from tensorcore.bench.workloads import Workload

LINKS = 8


class Chain:
    """One function that runs `link` several times, each on arrays of its own.

    In a "normed" chain, each link's A first goes through an RMS norm, whose weights are
    the link's last input. The links' results are stacked.
    """

    def __init__(self, workload: Workload, link: Case) -> None:
        self._link, self._is_normed = link, workload["chain"] == "normed"
        if "batch" in workload or "sparse" in workload:
            raise UnsupportedError("a chain of batched or sparse GEMMs")
        if self._is_normed and (
            workload["layout"][0] != "N" or workload["dtype"] not in ("f16", "bf16")
        ):
            raise UnsupportedError("a norm of anything but rows of 16-bit floats")
        self.arithmetic_us = LINKS * link.arithmetic_us
        # An element of the norm may round the other way.
        self.tolerance = link.tolerance * (2 if self._is_normed else 1)

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        links = [self._link.new_inputs() for _ in range(LINKS)]
        if self._is_normed:
            links = [(*link, torch.randn_like(link[0][0])) for link in links]
        return tuple(itertools.chain(*links))

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        return sum(map(self._link.bytes_read, _split(list(inputs))))

    def new_result(self) -> torch.Tensor:
        return torch.stack([self._link.new_result()] * LINKS)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        links = map(self._normalize, _split(inputs))
        return torch.stack([self._link.reference(*link) for link in links])

    def source(self, schedule: str = "") -> str:
        return chain_source(self._link.source(schedule), LINKS, normed=self._is_normed)

    def ours(self, function: Function) -> Implementation:
        # The link says which arguments it would pass, such as its packed weights.
        prepare: Any = self._link.ours(cast(Function, lambda *arrays: arrays))

        def run(*arrays: torch.Tensor) -> torch.Tensor:
            links = [prepare(*link) for link in _split(arrays[:-1])]
            function(*itertools.chain(*links), *arrays[-1])
            return arrays[-1]

        return run

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        for link, buffer in zip(_split(arrays[:-1]), arrays[-1], strict=True):
            result = self._link.vendor(*self._normalize(link), buffer)
            if result is not buffer:
                buffer.copy_(result)
        return arrays[-1]

    def peers(self) -> Peers:
        return {"eager": lambda: [self.vendor]}

    def _normalize(self, link: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        if not self._is_normed:
            return link
        a, *others, weights = link
        scale = (a.float().square().mean(-1, keepdim=True) + EPSILON).rsqrt()
        return ((a * scale).to(a.dtype) * weights, *others)


def _split(arrays: Sequence[torch.Tensor]) -> list[Sequence[torch.Tensor]]:
    count = len(arrays) // LINKS
    return [arrays[first : first + count] for first in range(0, len(arrays), count)]
