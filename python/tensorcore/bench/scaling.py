"""Measures tc-compile's time and memory on models of 50 to 500 layers, with no GPU.

A layer is a norm, a linear layer with constant weights, a tanh and a residual.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from tensorcore._files import tool
from tensorcore._ir import ShapedValue
from tensorcore._testing.linalg import LinalgGraph

_DEPTHS = (50, 100, 250, 500)
_ROWS, _WIDTH = 512, 256


def _layer(
    graph: LinalgGraph, x: ShapedValue, number: int, factor: float
) -> ShapedValue:
    def constant(*shape: int) -> ShapedValue:
        return graph.op(f"arith.constant dense<{number}.0> :", shape, "f16")

    norm = graph.layer_norm(x, *(graph.argument((_WIDTH,), "f16") for _ in range(2)))
    weights = constant(_WIDTH, _WIDTH)
    accumulators = graph.named(
        "linalg.matmul", [norm, weights], graph.full(x.shape, "f32")
    )
    return graph.map(
        lambda y, r: (y * factor).apply("math.tanh") + r.to("f32"),
        "f16",
        accumulators,
        x,
    )


def _source(depth: int, distinct: bool) -> str:
    graph = LinalgGraph()
    x = graph.argument((_ROWS, _WIDTH), "f16")
    for number in range(depth):
        x = _layer(graph, x, number + 1, 2 + number * distinct)
    return graph.source(x)


def _measure(source: str) -> tuple[float, float]:
    """Returns the seconds that tc-compile takes, and its peak memory in MiB."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(source)
        file.flush()
        start = time.perf_counter()
        command = [
            str(tool("tc-compile")),
            file.name,
            "--cache=false",
            "-o",
            os.devnull,
        ]
        with subprocess.Popen(command) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("tc-compile failed")
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tensorcore.bench.scaling", description=__doc__
    )
    parser.add_argument(
        "--distinct", action="store_true", help="give each layer a kernel of its own"
    )
    distinct = parser.parse_args().distinct
    print("layers  seconds  ms a layer     MiB")
    for depth in _DEPTHS:
        seconds, memory = _measure(_source(depth, distinct))
        each = 1e3 * seconds / depth
        print(f"{depth:6} {seconds:8.1f} {each:11.0f} {memory:7.0f}", flush=True)


if __name__ == "__main__":
    main()
