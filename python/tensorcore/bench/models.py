"""Times bf16 inference of whole models: our PyTorch back end against max-autotune.

Each implementation is captured in a CUDA graph, and the graphs alternate. A ratio is
max-autotune's time over ours. In ours+, Inductor compiles the ops that we leave to it
with max-autotune too. A wrong result voids a model's ratios.
"""

import argparse
import copy
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

import tensorcore
from tensorcore.bench.harness import command

_NAMES = ("resnet-50", "bert-base", "llama-block")
_ROUNDS = 15
# `Benchmark` captures the CUDA graphs, in the same way for every implementation.
_MAX_AUTOTUNE = "max-autotune-no-cudagraphs"
# A result is wrong if its error is this many times eager PyTorch's.
_SLACK = 3


class _Inference:
    """A model's data, for a `Benchmark`."""

    def __init__(self, name: str, batch: int) -> None:
        import torch

        from tensorcore._testing.networks import NETWORKS

        torch.manual_seed(0)
        self._network, self._batch = NETWORKS[name], batch
        self._dtype = torch.bfloat16
        self.model = self._network.build(self._dtype, "cuda").requires_grad_(False)

    def new_inputs(self) -> tuple[Any, ...]:
        return (self._network.new_input(self._dtype, "cuda", self._batch),)

    def bytes_read(self, inputs: Iterable[Any]) -> int:
        return sum(int(x.nbytes) for x in (*inputs, *self.model.parameters()))

    def new_result(self) -> Any:
        return self.model(*self.new_inputs())

    def reference(self, *inputs: Any) -> Any:
        wide = (x.double() if x.is_floating_point() else x for x in inputs)
        return copy.deepcopy(self.model).double()(*wide)


def _row(name: str, batch: int, options: command.Options) -> tuple[str, bool]:
    """Returns the model's row of the table, and whether every result is correct."""
    import torch
    from torch._inductor import list_mode_options

    from tensorcore._torch.backend import backend
    from tensorcore.bench.harness.timing import Benchmark

    torch.compiler.reset()
    data = _Inference(name, batch)
    implementations = [
        data.model,
        torch.compile(data.model, mode=_MAX_AUTOTUNE, dynamic=False),
    ]
    # `torch.compile` takes a mode or options, but not both.
    for given in (options, options | list_mode_options(_MAX_AUTOTUNE)):
        implementations.append(
            torch.compile(data.model, backend=backend, options=given, dynamic=False)
        )

    def taking_a_buffer(model: Any) -> Any:
        return lambda x, _: model(x)

    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, benchmark=True):
        benchmark = Benchmark(data)
        captures = [
            benchmark.capture(taking_a_buffer(model)) for model in implementations
        ]
        errors = [benchmark.error(capture) for capture in captures]
        times = benchmark.time(captures, _ROUNDS)
    right = max(errors) <= _SLACK * errors[0] < float("inf")
    cells = [f"{us:.0f} ({error:.1e})" for us, error in zip(times, errors, strict=True)]
    cells += [f"{times[1] / us:.3f}" if right else "void" for us in times[2:]]
    return f"| {name} | {len(benchmark.calls[0][0])} | {' | '.join(cells)} |", right


def main() -> int:
    parser = argparse.ArgumentParser("python -m tensorcore.bench.models", None, __doc__)
    parser.add_argument(
        "names", nargs="*", help=f"of {', '.join(_NAMES)}; by default all"
    )
    parser.add_argument(
        "--batch", type=int, default=0, help="in place of the model's own"
    )
    parser.add_argument("--tune", action="store_true", help="tune our kernels")
    parser.add_argument("--report", action="store_true", help="print what we take")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(_NAMES):
        parser.error(f"there is no model {min(unknown)}")
    if arguments.batch < 0:
        parser.error("--batch is negative")
    try:
        print(command.require_gpu())
    except tensorcore.Error as reason:
        sys.exit(f"error: {reason}")
    print("Microseconds, and in brackets the largest error against float64.")
    print("| Model | Batch | eager | max-autotune | ours | ours+ | Ratio | Ratio+ |")
    print("|---|---|---|---|---|---|---|---|")
    status = 0
    # Stored tuning results would be mistaken for the cost model's choices.
    with tempfile.TemporaryDirectory() as empty:
        options: command.Options = {"tuning_db": empty, "tune": arguments.tune}
        if arguments.report:
            options["report"] = print
        for name in arguments.names or _NAMES:
            row, right = _row(name, arguments.batch, options)
            print(row, flush=True)
            status |= not right
    return status


if __name__ == "__main__":
    sys.exit(main())
