#!/usr/bin/env python3
"""Writes the programs on which compare.py compares two builds, as JSON.

The programs come from the benchmarks and from the tests' generators, so this script
needs the tensorcore package with its `test` extra. It needs no GPU.
"""

import argparse
import itertools
import json
import os
import random
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tensorcore.bench import workloads
from tensorcore.bench.cases.gemm import Gemm as GemmCase
from tensorcore.bench.cases.registry import case_of
from tensorcore.tests.support.generators import (
    attentions,
    convolutions,
    functions,
    fusions,
    gated_gemms,
    graphs,
    random_gemms,
    random_programs,
    typed_gemms,
)
from tensorcore.tests.support.generators.gemms import (
    Gemm,
    awkward_calls,
    integers,
    rarer_calls,
)

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
HOPPER = "sm_90a"
OTHER_CHIPS = ("sm_75", "sm_80", "sm_89", "sm_120")
CHIPS = (HOPPER, *OTHER_CHIPS)


@dataclass(frozen=True)
class Program:
    name: str
    chip: str
    source: str
    options: dict[str, Any] = field(default_factory=dict)


def _spread(count: int) -> Iterator[tuple[int, str]]:
    """Pairs seeds with chips. Half of the seeds go to sm_90a."""
    chips = (chip for other in OTHER_CHIPS for chip in (HOPPER, other))
    return zip(range(count), itertools.cycle(chips))


def _from_case(name: str, case: Any, chip: str | None = None) -> Program:
    """Converts a test's call, or a case that makes one."""
    case = replace(case, chip=chip) if chip else case
    call = case.call() if hasattr(case, "call") else case
    return Program(name, call.chip, call.source, dict(call.options))


def _on_two_chips(cases: Any) -> Iterator[Program]:
    """Puts each named case on sm_90a, and every second one on another chip too."""
    others = itertools.cycle(OTHER_CHIPS)
    for index, (name, case) in enumerate(cases):
        yield _from_case(name, case, HOPPER)
        if index % 2:
            yield _from_case(name, case, next(others))


def _workloads() -> dict[str, Any]:
    return {w["id"]: case_of(w) for w in workloads.load(workloads.DEFAULT_LIST)}


def bench() -> Iterator[Program]:
    others = itertools.cycle(OTHER_CHIPS)
    for index, (name, case) in enumerate(_workloads().items()):
        for chip in (HOPPER, next(others)) if index % 2 else (HOPPER,):
            yield Program(name, chip, case.source())


def example() -> Iterator[Program]:
    others = itertools.cycle(OTHER_CHIPS[::-1])
    for path in sorted(EXAMPLES.glob("*.mlir")):
        for chip in (HOPPER, next(others)):
            yield Program(path.stem, chip, path.read_text())


def dynamic() -> Iterator[Program]:
    """Yields programs of real sizes, which compile to several variants."""
    gemms = [(name, c) for name, c in _workloads().items() if type(c) is GemmCase]
    for (_, chip), (name, case) in zip(_spread(4), gemms[::7], strict=False):
        yield Program(name, chip, case.source(dynamic_m=True))
    decode = attentions.Attention(8, 32, 8, 1, 4096, 128, dynamic="bk")
    prefill = attentions.Attention(2, 16, 16, 2048, 2048, 128, corner="upper_left")
    for chip in (HOPPER, "sm_80"):
        yield Program("decode", chip, decode.source())
        yield Program("prefill", chip, replace(prefill, dynamic="bqk").source())


def pinned() -> Iterator[Program]:
    """Yields schedules that the search rarely picks."""
    for chip in (*CHIPS, "sm_90"):
        for index, kind in enumerate(random_gemms.kinds(chip)):
            if chip != "sm_90" or "cluster" in kind:
                case = random_gemms.draw_legal(index, chip, kind, (2, 3, 5))
                yield _from_case(f"kind-{index}", case)
    everywhere = ["split_k = 3", "stream_k = 5", "swap = true", "load = gather"]
    on_hopper = [
        "swap = true, split_k = 2",
        "swap = true, stream_k = 7",
        "roles = ping_pong, split_k = 2",
        "roles = ping_pong, stream_k = 7",
        "cluster = [2, 1], split_k = 2",
        "cluster = [1, 2], stream_k = 6",
        "instruction = mma_sync, load = tma, stream_k = 5",
    ]
    for chip in CHIPS:
        for pins in everywhere + on_hopper * (chip == HOPPER):
            gemm = Gemm(1100, 776, 2048, result="f16", schedule=pins)
            yield Program(pins, chip, gemm.source())
    for name, case in attentions.pinned():
        yield _from_case(f"attention-{name}", case)
    for chip in CHIPS:
        case = attentions.Attention(keys=900, lse=True, schedule="split_k = 3")
        yield _from_case("attention-split", case, chip)


def options() -> Iterator[Program]:
    """Yields programs whose code depends on an option of the pipeline."""
    half = Gemm(300, 520, 1024).source()
    rows = Gemm(300, 520, 1024, dynamic="m").source()
    weights = typed_gemms.two_of_four(integers((40, 128))).T
    conv = convolutions.square("conv_data_grad", 2, 7, 32, 32, 3).source()
    settings: list[tuple[str, dict[str, Any]]] = [
        (half, {"fp8": True}),
        (conv, {"fp8": True}),
        (half, {"fp8_history": 3}),
        (half, {"min_matrix_size": 4096}),
        (rows, {"batch_invariant": True}),
        (half, {"sm_count": 24, "l2_kib": 32768, "memory_gbps": 256}),
        (Gemm(8, 256, 8192).source(), {"workspace_limit": 0}),
        (typed_gemms.F32_MLP, {"auto_mixed_precision": True}),
        (typed_gemms.F32_MLP, {"preset": "hpc"}),
        (typed_gemms.QUANTIZED, {}),
        (typed_gemms.constant_layer(weights, "f16", "f32"), {"preset": "ai"}),
    ]
    for index, (source, chosen) in enumerate(settings):
        for chip in (HOPPER, "sm_89")[: 1 + index % 2]:
            yield Program("-".join([str(index), *chosen]), chip, source, chosen)


def refused() -> Iterator[Program]:
    """Yields pins that do not fit, whose error messages are the output."""
    for chip, pins in [
        (HOPPER, "tile = [256, 256, 128], stages = 8"),
        (HOPPER, "tile = [100, 100, 64]"),
        (HOPPER, "tile = [256, 256, 64], warps = [4, 1]"),
        (HOPPER, "instruction = wgmma, load = async"),
        (HOPPER, "instruction = mma_sync, roles = ping_pong"),
        (HOPPER, "cluster = [8, 4]"),
        (HOPPER, "split_k = 2, stream_k = 4"),
        (HOPPER, "stages = 1"),
        ("sm_75", "load = async"),
        ("sm_80", "instruction = wgmma"),
        ("sm_80", "store = tma"),
        ("sm_89", "cluster = [2, 1]"),
        ("sm_120", "tile = [256, 256, 128]"),
    ]:
        gemm = Gemm(512, 512, 512, schedule=pins)
        attention = attentions.Attention(schedule=pins)
        yield Program(f"gemm-{pins}", chip, gemm.source())
        yield Program(f"attention-{pins}", chip, attention.source())


def gemm() -> Iterator[Program]:
    corner_cases = *awkward_calls(), *rarer_calls()
    yield from _on_two_chips(corner_cases)
    for seed, chip in _spread(32):
        kind = random.Random(seed).choice(random_gemms.kinds(chip))
        case = random_gemms.draw_legal(seed, chip, kind, (1, 2, 3), general=True)
        yield _from_case(f"seed-{seed}", case)


def precision() -> Iterator[Program]:
    """Yields every type, dense, scaled and sparse."""
    for seed, chip in enumerate((HOPPER, HOPPER, *OTHER_CHIPS)):
        forms = typed_gemms.forms(chip)
        for form, kind in forms if chip in (HOPPER, "sm_89") else forms[seed % 2 :: 2]:
            case = typed_gemms.draw_typed(seed, chip, kind, form)
            yield _from_case(f"{form}-{kind}-{seed}", case)


def gated() -> Iterator[Program]:
    for draw in (gated_gemms.in_linalg, gated_gemms.with_paired_b):
        for seed, chip in enumerate([HOPPER] * 5 + ["sm_80"]):
            yield _from_case(f"{draw.__name__}-{seed}", draw(seed, chip))


def conv() -> Iterator[Program]:
    for op in convolutions.ROLES:
        for name, case in convolutions.awkward(op):
            # A dynamic size compiles to many variants, and the seeds have some too.
            if not case.dynamic:
                yield _from_case(f"{op}-{name}", case, HOPPER)
        for seed, chip in _spread(8):
            case = convolutions.draw_legal(seed, op, chip)
            yield _from_case(f"{op}-seed-{seed}", case)
        for seed in range(2):
            case = convolutions.draw_legal(seed, op, HOPPER, narrow=True)
            yield _from_case(f"{op}-narrow-{seed}", case)
    typed = zip(_spread(6), itertools.cycle(convolutions.ROLES), typed_gemms.DENSE)
    for (seed, chip), op, kind in typed:
        case = convolutions.draw_legal(seed, op, chip, kind=kind)
        yield _from_case(f"{op}-{kind}", case)


def depthwise() -> Iterator[Program]:
    for op in convolutions.ROLES:
        for seed, chip in _spread(4):
            kind = ("", "", "", "int")[seed]
            case = convolutions.draw_legal(seed, op, chip, True, kind)
            yield _from_case(f"{op}-{seed}", case)


def attention() -> Iterator[Program]:
    yield from _on_two_chips(attentions.awkward())
    for seed, chip in _spread(24):
        yield _from_case(f"seed-{seed}", attentions.draw(seed, chip))
    for index, (name, case) in enumerate(attentions.CHAINS.items()):
        chain = attentions.chain(case, spelled_out=bool(index % 2))
        yield _from_case(f"raised-{name}", chain)


def _in_corpus_chips(cases: Any) -> Iterator[Program]:
    return (_from_case(name, case) for name, case in cases if case.chip in CHIPS)


def epilogue() -> Iterator[Program]:
    return _in_corpus_chips(fusions.epilogues())


def prologue() -> Iterator[Program]:
    """Yields GEMMs and convolutions that dequantize their weights."""
    cases = [*fusions.prologues(), *fusions.separate_prologues()]
    # The "every" cases differ mostly in a constant. The "dynamic-many" cases have the
    # same source as the "dynamic-few" cases.
    return _in_corpus_chips(
        (name, case)
        for name, case in cases
        if not re.search(r"^every(?!.*-f16-7$|.*-bf16-7.5$)|dynamic-many", name)
    )


def linalg() -> Iterator[Program]:
    yield from _in_corpus_chips([*fusions.contractions(), *fusions.convolutions()][::2])
    for seed, chip in _spread(8):
        yield _from_case(f"graph-{seed}", graphs.random_graph(seed), chip)
    for mode in random_programs.MODES:
        for seed, chip in _spread(16 if mode == "chains" else 6):
            case = random_programs.random_program(seed, mode)
            yield _from_case(f"{mode}-{seed}", case, chip)


def simt() -> Iterator[Program]:
    cases = [*fusions.rows(), *(c for c in functions.calls() if "mlp" not in c[0])]
    for (_, chip), (name, case) in zip(_spread(len(cases)), cases, strict=True):
        yield _from_case(name, case, chip)


KINDS: tuple[Callable[[], Iterator[Program]], ...] = (
    *(bench, example, dynamic, pinned, options, refused, gemm, precision, gated),
    *(conv, depthwise, attention, epilogue, prologue, linalg, simt),
)


def generate() -> dict[str, dict[str, Any]]:
    """Maps each name, which is KIND/PROGRAM.CHIP, to a source, a chip and options."""
    corpus: dict[str, dict[str, Any]] = {}
    for kind in KINDS:
        for program in kind():
            stem = re.sub(r"[^\w.]+", "-", program.name.replace(" = ", "-")).strip("-")
            name = f"{kind.__name__}/{stem}.{program.chip}"
            if name in corpus:
                raise ValueError(f"two programs are called {name}")
            corpus[name] = {
                "source": program.source,
                "options": {"chip": program.chip, **program.options},
            }
        print(f"generated {kind.__name__}: {len(corpus)} programs so far", flush=True)
    return corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    output = parser.parse_args().output
    warnings.simplefilter("ignore", RuntimeWarning)
    # The generators compile what they draw, which must not fill the user's cache.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TENSORCORE_CACHE_DIR"] = cache
        corpus = generate()
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(corpus, indent=1))


if __name__ == "__main__":
    main()
