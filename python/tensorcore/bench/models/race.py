"""Compiles, checks and times one model, in the process that `workers` gives it."""

import collections
import gc
import math
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.utils import clear_caches
from torch._subclasses import FakeTensorMode

from tensorcore._torch.backend import backend
from tensorcore.bench.harness.report import OURS
from tensorcore.bench.models import probes, programs
from tensorcore.bench.models.catalog import Model
from tensorcore.bench.models.outcome import EAGER, ModelOutcome
from tensorcore.bench.models.probes import Step
from tensorcore.bench.models.workers import Access, Stage

# The graphs are captured here, in the same way for every contender.
_MODES = {"inductor": None, "max-autotune": "max-autotune-no-cudagraphs"}
_CONVOLUTIONS = (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d)


@dataclass(frozen=True)
class Rules:
    """What the command line chose. An instance is the `Stages` of `workers.run`."""

    peer: str | None = "inductor"
    tune: bool = False
    report: bool = False
    profile: bool = False
    # Where PyTorch's caches are kept between runs. Without it they start empty.
    cache: Path | None = None
    device: str = "cuda"

    def __call__(
        self, model: Model, outcome: ModelOutcome, scratch: Path
    ) -> Iterator[Stage]:
        # Stored tuning results would be mistaken for the cost model's choices.
        os.environ["TENSORCORE_CACHE_DIR"] = str(scratch / "kernels")
        os.environ["CUDA_CACHE_PATH"] = str(scratch / "driver")
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        torch.backends.cudnn.benchmark = True
        caches = self.cache / model.id if self.cache else scratch
        yield from self.race(model, outcome, caches).stages()

    def race(self, model: Model, outcome: ModelOutcome, caches: Path) -> "Race":
        return Race(self, model, outcome, caches)


class Race:
    def __init__(
        self, rules: Rules, model: Model, outcome: ModelOutcome, caches: Path
    ) -> None:
        self._rules, self._model = rules, model
        self._outcome, self._caches = outcome, caches
        # We go first, so whatever stays warm in the process helps the peer.
        self._contenders = [OURS, rules.peer] if rules.peer else [OURS]
        self._steps: dict[str, Step] = {}
        self._expected: torch.Tensor
        self._program = programs.build(model, rules.device)

    def stages(self) -> Iterator[Stage]:
        program = self._program
        self._free_memory()
        yield Access.SHARED, "starting the compilers"
        for name in self._contenders:
            self._start_compiler(name)

        # cuDNN times its plans in the first call, and eager training takes more
        # memory than anything else.
        convolves = any(isinstance(m, _CONVOLUTIONS) for m in program.module.modules())
        access = Access.IN_TURN if convolves or program.trains else Access.SHARED
        yield access, "running eagerly"
        self._steps[EAGER] = program.step(program.call)
        self._expected = program.sample(self._steps[EAGER]).double()
        self._free_memory()

        for name in self._contenders:
            yield Access.SHARED, f"compiling with {name}"
            self._compile(name)

        yield Access.ALONE, "being timed"
        self._time()
        self._outcome.judge(self._model.tolerance)
        # The profiler comes last, because launches stay slower once it has run.
        for name in self._contenders:
            kernels = probes.kernels(self._steps[name])
            self._outcome.launches[name] = sum(count for _, count, _ in kernels)
            if self._rules.profile:
                self._outcome.kernels[name] = kernels

    def _free_memory(self) -> None:
        self._program.module.zero_grad(set_to_none=True)
        gc.collect()
        torch.cuda.empty_cache()

    def _compiled(self, name: str, function: Any, **ours: Any) -> Any:
        """Switches PyTorch to the contender's own caches, and wraps the function."""
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(self._caches / name / "inductor")
        os.environ["TRITON_CACHE_DIR"] = str(self._caches / name / "triton")
        clear_caches()
        FakeTensorMode.cache_clear()
        if name == OURS:
            return torch.compile(function, backend=backend, options=ours, dynamic=False)
        return torch.compile(function, mode=_MODES[name], dynamic=False)

    def _start_compiler(self, name: str) -> None:
        """Pays for imports and thread pools, which the first contender would bear."""
        x = torch.randn(24, 24, dtype=torch.bfloat16, device=self._rules.device)
        self._compiled(name, lambda: (x @ x).cumsum(0).sin())()
        AsyncCompile.wait_pool_ready()

    def _compile(self, name: str) -> None:
        program, outcome = self._program, self._outcome
        report: list[str] = []
        options = {"tune": True} if self._rules.tune else {}
        compiled = self._compiled(name, program.call, report=report.append, **options)
        self._steps[name] = step = program.step(compiled)
        allocated = torch.cuda.memory_allocated()
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        outcome.compile_s[name] = round(time.perf_counter() - start, 1)

        # What the compiler used for its own timings is no part of the peak.
        self._free_memory()
        torch.cuda.reset_peak_memory_stats()
        step()
        outcome.peak_mib[name] = (torch.cuda.max_memory_allocated() - allocated) >> 20
        self._check(name, step)
        self._free_memory()

        left = (line for line in report if line.startswith("left "))
        reasons = (re.sub(r"\(.*?\):", ":", line[5:], count=1) for line in left)
        outcome.left |= collections.Counter(reasons)
        if self._rules.report:
            for line in report:
                print(f"{outcome.id}: {line}", flush=True)

    def _check(self, name: str, step: Step) -> None:
        """Keeps the contender's largest relative distance from eager's result."""
        difference = self._program.sample(step) - self._expected
        error = float(difference.norm() / self._expected.norm())
        errors = self._outcome.errors
        errors[name] = (
            math.inf if math.isnan(error) else max(error, errors.get(name, 0))
        )

    def _graphs(self) -> dict[str, Step]:
        """Returns the contenders in CUDA graphs, or nothing if the peer allows none."""
        graphs = {}
        for name in reversed(self._contenders):
            try:
                graphs[name] = probes.in_graph(self._steps[name])
            except RuntimeError as error:
                reason = f"{name} cannot be captured: {error}".partition("\n")[0]
                print(f"{self._outcome.id}: {reason}", flush=True)
                if name == OURS and self._rules.peer:
                    self._outcome.void.append(reason)
                return {}
        return graphs

    def _time(self) -> dict[str, Step]:
        """Times the contenders, and returns their graphs, which it has checked."""
        outcome = self._outcome
        graphs = {} if self._program.trains else self._graphs()
        forms = {("no graph", name): step for name, step in self._steps.items()}
        for name, graph in graphs.items():
            forms["graph", name] = graph
            forms["no guards", name] = probes.without_guards(self._steps[name])
        times = probes.median_us(forms)

        def times_of(form: str) -> dict[str, float]:
            return {name: us for (kind, name), us in times.items() if kind == form}

        outcome.graphs = bool(graphs)
        outcome.no_graph_us = times_of("no graph")
        outcome.no_guards_us = times_of("no guards")
        compared = times_of("graph" if graphs else "no graph")
        outcome.us = {name: compared[name] for name in self._contenders}
        for name, graph in graphs.items():
            # An element that a replay leaves unwritten then shows as an error.
            graph()[0].fill_(math.nan)
            self._check(name, graph)
        return graphs
