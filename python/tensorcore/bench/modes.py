"""Measures each precision mode's error against float64, and its time."""

import argparse
import sys
from collections.abc import Callable, Iterator
from typing import Any

import tensorcore
from tensorcore._ir import ShapedType
from tensorcore._testing.accuracy import DATA, draw, error
from tensorcore._testing.sources import gemm_source
from tensorcore.bench.harness import command

# Each mode has an operand type, a result type and options. The data starts as f32.
MODES: dict[str, tuple[str, str, command.Options]] = {
    "f64": ("f64", "f64", {}),
    "f32, high": ("f32", "f32", {}),
    "f32, medium": ("f32", "f32", {"precision": "medium"}),
    "f32, fast, f16": ("f32", "f32", {"precision": "fast", "preferred_type": "f16"}),
    "f32, fast": ("f32", "f32", {"precision": "fast"}),
    "bf16": ("bf16", "f32", {}),
    "bf16, fp8 option": ("bf16", "f32", {"fp8": True}),
    "e4m3, high": ("f8E4M3FN", "f32", {}),
    "e4m3, fast": ("f8E4M3FN", "f32", {"precision": "fast"}),
}


def _compile_mode(mode: str, m: int, n: int, k: int) -> tensorcore.Function:
    element, result, options = MODES[mode]
    a, b, c = (
        ShapedType((m, k), element),
        ShapedType((n, k), element),
        ShapedType((m, n), result),
    )
    return tensorcore.compile(gemm_source(a, b, c, "NT"), deterministic=True, **options)


def _rows(side: int) -> Iterator[str]:
    import torch

    from tensorcore.bench.cases.case import torch_type

    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = False
    data = [(draw(kind, side, side), draw(kind, side, side)) for kind in DATA[:2]]
    implementations: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
        mode: (MODES[mode][0], _compile_mode(mode, side, side, side)) for mode in MODES
    }
    implementations["cuBLAS SGEMM"] = "f32", lambda a, b: a @ b.mT
    for name, (element, multiply) in implementations.items():
        pairs = [[x.to(torch_type(element)) for x in pair] for pair in data]
        errors = [f"{error(multiply, *pair):.1e}" for pair in pairs]
        graph, calls = torch.cuda.CUDAGraph(), 20
        with torch.cuda.graph(graph):
            for _ in range(calls):
                multiply(*pairs[0])
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        us = start.elapsed_time(end) * 1e3 / calls
        yield f"| {name} | {' | '.join(errors)} | {us:.0f} |"


def main() -> int:
    argparse.ArgumentParser(
        "python -m tensorcore.bench.modes", None, __doc__
    ).parse_args()
    try:
        print(command.require_gpu())
        print("| Operands and mode | Normal data | Positive data | us |")
        print("|---|---|---|---|")
        for row in _rows(4096):
            print(row, flush=True)
    except tensorcore.Error as reason:
        sys.exit(f"error: {reason}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
