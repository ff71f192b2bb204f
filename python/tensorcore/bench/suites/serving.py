"""Times attention on ragged batches.

A decoding step is timed against a copy of the bytes that it must read. A packed batch
with long sequences is timed against FlashAttention 2.
"""

import itertools
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import torch

import tensorcore
from tensorcore._ir import FunctionBuilder, ShapedType, ops
from tensorcore.bench.cases.case import Implementation, torch_type
from tensorcore.bench.harness import command
from tensorcore.bench.harness.report import OURS, Outcome
from tensorcore.bench.harness.timing import COPY_BYTES, Benchmark

_ROUNDS = 7
# The result is rounded to bf16, and so is each probability.
_TOLERANCE = 3 * torch.finfo(torch.bfloat16).eps
# The lengths are spread evenly on a log scale, over this factor.
_SPREAD = 64

_Tensors = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class Batch:
    """Sequences of up to `longest` keys, with bf16 queries."""

    name: str
    sequences: int
    longest: int
    heads: int = 32
    kv_heads: int = 8
    size: int = 128
    # The channels of the keys that are also the values, as in MLA.
    latent: int = 0
    # Without pages, each sequence has room for the longest.
    page_size: int = 16
    cache: str = "bf16"
    # So many sequences are in prefill, with a query for each key.
    prefills: int = 0

    @cached_property
    def _keys(self) -> list[int]:
        rng = random.Random(self.sequences)
        lengths = [
            self.longest / _SPREAD ** rng.random() for _ in range(self.sequences)
        ]
        return [self.longest, *map(math.ceil, lengths[1:])]

    @cached_property
    def _offsets(self) -> list[int]:
        queries = self._keys[: self.prefills] + [1] * (self.sequences - self.prefills)
        return [0, *itertools.accumulate(queries)]

    def _types(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """The arrays as they lie in memory, with the heads after the positions."""
        room = self.page_size or self.longest
        pages = sum(-(-length // room) for length in self._keys)
        rows = (1, self._offsets[-1]) if self.prefills else (self.sequences, 1)
        cache = (pages, room, self.kv_heads, self.size), self.cache
        types: dict[str, tuple[tuple[int, ...], str]] = {
            "query": ((*rows, self.heads, self.size), "bf16"),
            "key": cache,
        }
        types |= {} if self.latent else {"value": cache}
        types["key_lengths"] = (self.sequences,), "i32"
        if self.page_size:
            types["page_table"] = (self.sequences, -(-self.longest // room)), "i32"
        if self.prefills:
            types["query_offsets"] = (self.sequences + 1,), "i32"
        if self.cache != "bf16":
            scales = (1, self.kv_heads), "f32"
            types |= {"key_scales": scales, "value_scales": scales}
        return types | {
            "output": ((*rows, self.heads, self.latent or self.size), "bf16")
        }

    def source(self, schedule: str = "") -> str:
        function, arrays = FunctionBuilder("attention"), {}
        for name, (shape, dtype) in self._types().items():
            layout = _as_operand(torch.empty(shape, device="meta"))
            type = ShapedType(tuple(layout.shape), dtype, layout.stride())
            arrays[name] = function.argument(type)
        arrays.setdefault("value", arrays["key"])
        pins = f"#tensorcore.schedule<{schedule}>" if schedule else None
        ops.attention(
            function, arrays, corner="lower_right", attributes={"schedule": pins}
        )
        return function.source()

    def _new_table(self, shape: tuple[int, ...], pages: int) -> torch.Tensor:
        table = torch.full(shape, -1)
        used = -(-torch.tensor(self._keys) // self.page_size)
        table[torch.arange(shape[1]) < used[:, None]] = torch.randperm(pages)
        return table

    def new_inputs(self) -> _Tensors:
        types, arrays = self._types(), []
        del types["output"]
        for name, (shape, dtype) in types.items():
            if name == "page_table":
                array = self._new_table(shape, types["key"][0][0])
            elif dtype == "i32":
                array = torch.tensor(self._keys if "key" in name else self._offsets)
            elif dtype == "f32":
                array = torch.rand(shape) + 0.5
            else:
                array = torch.randn(shape, dtype=torch.bfloat16, device="cuda")
            arrays.append(_as_operand(array.to("cuda", torch_type(dtype))))
        return tuple(arrays)

    def new_result(self) -> torch.Tensor:
        shape, _ = self._types()["output"]
        return _as_operand(torch.empty(shape, dtype=torch.bfloat16, device="cuda"))

    def bytes_read(self, inputs: Iterable[torch.Tensor]) -> int:
        query, key, *_ = inputs
        per_key = self.kv_heads * self.size * key.element_size()
        return int(query.nbytes + sum(self._keys) * per_key * (1 if self.latent else 2))

    def _gather(
        self, given: dict[str, torch.Tensor], name: str, at: int
    ) -> torch.Tensor:
        """One sequence's keys or values, as (heads, positions, channels) of float64."""
        array, length = given.get(name, given["key"]), self._keys[at]
        pages = given["page_table"][at] if self.page_size else torch.tensor([at])
        own = array.view(torch.uint8)[pages[: -(-length // array.shape[2])].long()]
        rows = own.view(array.dtype).double().transpose(0, 1).flatten(1, 2)[:, :length]
        scales = given.get(f"{name}_scales")
        return rows if scales is None else rows * scales[0, :, None, None]

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        given = dict(zip(self._types(), inputs, strict=False))
        result = self.new_result().double()
        group = self.heads // self.kv_heads
        for at, (first, end) in enumerate(itertools.pairwise(self._offsets)):
            batch, rows = (0, slice(first, end)) if self.prefills else (at, slice(1))
            keys, values = (self._gather(given, x, at) for x in ("key", "value"))
            for head in range(self.kv_heads):
                heads = slice(head * group, (head + 1) * group)
                query = given["query"][batch, heads, rows].double()
                scores = query @ keys[head].mT / math.sqrt(self.size)
                seen = torch.ones_like(scores[0]).tril(keys.shape[1] - (end - first))
                weights = (scores + seen.log()).softmax(-1)
                result[batch, heads, rows] = (
                    weights @ values[head, :, : result.shape[3]]
                )
        return result

    def typical(self, exact: torch.Tensor) -> torch.Tensor:
        return exact.norm(dim=-1, keepdim=True) / math.sqrt(exact.shape[-1])

    def ours(self, function: tensorcore.Function) -> Implementation:
        def call(*arrays: torch.Tensor) -> torch.Tensor:
            function(*arrays)
            return arrays[-1]

        return call

    def flash2(self) -> Implementation:
        """FlashAttention 2 on as many keys, which it takes packed and not in pages."""
        shape = 2, sum(self._keys), self.kv_heads, self.size
        key, value = torch.randn(shape, dtype=torch.bfloat16, device="cuda")
        offsets = [
            torch.tensor(each, dtype=torch.int32, device="cuda")
            for each in (self._offsets, [0, *itertools.accumulate(self._keys)])
        ]
        return lambda query, *_: torch.ops.aten._flash_attention_forward(
            *(query[0].transpose(0, 1), key, value, *offsets),
            *(self.longest, self.longest, 0.0, True, False),
        )[0]


def _as_operand(array: torch.Tensor) -> torch.Tensor:
    return array.transpose(1, 2) if array.dim() == 4 else array


BATCHES = [
    Batch("contiguous", 64, 16384, page_size=0),
    Batch("pages-of-16", 64, 16384),
    Batch("pages-of-1", 64, 16384, page_size=1),
    Batch("fp8", 64, 16384, cache="f8E4M3FN"),
    Batch("mla-16", 128, 16384, 16, 1, 576, latent=512, page_size=64),
    Batch("small", 16, 8192),
    Batch("small-fp8", 16, 8192, cache="f8E4M3FN"),
    Batch("prefill", 16, 4096, prefills=16),
    Batch("mixed", 64, 4096, prefills=2),
    Batch("mixed-fp8", 64, 4096, cache="f8E4M3FN", prefills=2),
]


def compare(batch: Batch, function: tensorcore.Function) -> Outcome:
    outcome = Outcome(
        f"serving-{batch.name}", "prefill" if batch.prefills else "decode"
    )
    torch.cuda.empty_cache()
    benchmark = Benchmark(batch)
    source, target = torch.empty(2, COPY_BYTES, dtype=torch.uint8, device="cuda")
    rivals = {OURS: batch.ours(function), "copy": lambda *_: target.copy_(source)}
    if batch.prefills:
        rivals["flash2"] = batch.flash2()
    captures = list(map(benchmark.capture, rivals.values()))
    outcome.error = benchmark.error(captures[0])
    if outcome.error > _TOLERANCE:
        outcome.void.append(f"{OURS} is wrong: error {outcome.error:.1e}")
    times = benchmark.time(captures, _ROUNDS)
    times[1] *= benchmark.bytes_moved / (2 * COPY_BYTES)
    outcome.us = {name: round(us, 3) for name, us in zip(rivals, times, strict=True)}
    outcome.floor_us = outcome.us.pop("copy") if batch.prefills else outcome.us["copy"]
    return outcome


def measure(options: command.Options) -> Iterator[Outcome]:
    with command.threads() as pool:
        functions = [
            pool.submit(tensorcore.compile, batch.source(), **options)
            for batch in BATCHES
        ]
    return map(compare, BATCHES, (function.result() for function in functions))
