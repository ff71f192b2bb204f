"""Tiny forms of the stock models, and their race with stand-ins for the GPU."""

import contextlib
import dataclasses
import os
from unittest import mock

import pytest

from tensorcore.bench.models import catalog
from tensorcore.bench.models.outcome import ModelOutcome
from tensorcore.bench.models.workers import Access

torch = pytest.importorskip("torch")

from tensorcore.bench.models import probes, programs, race  # noqa: E402

_TEXT = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
_DECODER = _TEXT | {"intermediate_size": 16, "num_key_value_heads": 1}
_DECODER |= {"vocab_size": 1000}
_AUDIO = {"d_model": 24, "encoder_layers": 1, "max_source_positions": 16}
# For each task, a listed model, the changes that make it tiny, and its result's shape.
TINY = {
    "vit": ({"img_size": 32, "depth": 1, "embed_dim": 24}, (2, 1000)),
    "bert-masked": (_TEXT, (2, 32, 32)),
    "t5-encoder": ({"d_model": 16, "num_layers": 1}, (2, 32, 16)),
    "whisper-encoder": (_AUDIO, (2, 16, 24)),
    "llama8b-4l-prefill": (_DECODER, (2, 1, 1000)),
    "llama1b-decode-1": (_DECODER, (2, 1, 1000)),
    "resnet50-train": ({"layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)}, ()),
    "llama1b-4l-train": (_DECODER, ()),
}


def tiny(name):
    (model,) = catalog.select([name])
    pytest.importorskip(model.library)
    config = model.config | TINY[name][0]
    return dataclasses.replace(model, batch=2, length=32, config=config)


@pytest.mark.parametrize("name", TINY)
def test_every_step_of_a_program_gives_the_same_result(name):
    program = programs.build(tiny(name), "cpu")
    step = program.step(program.call)
    first = program.sample(step)
    assert 0 < first.norm() < float("inf")
    assert torch.equal(program.sample(step), first)
    with torch.no_grad():
        assert program.call().shape == TINY[name][1]
    if program.trains:
        assert len(step()) == len(list(program.module.parameters()))


def test_kernels_are_summed_by_name_and_sorted_by_time():
    launches = [("a", 1.0, 4.0), ("b", 2.0, 6.0), ("b", 7.0, 9.5)]
    assert probes.by_total_time(launches) == [("b", 2, 4.5), ("a", 1, 3.0)]


class _Clock:
    """Stands in for CUDA's events. Only the contenders advance it."""

    milliseconds = 0

    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.time = _Clock.milliseconds

    def synchronize(self):
        pass

    def elapsed_time(self, end):
        return end.time - self.time


@contextlib.contextmanager
def stand_ins(fault, capture):
    """Makes our step take 1 ms and the peer's 3. `fault` wraps our compiled call."""

    def compile_(function, dynamic, mode=None, backend=None, options=None):
        call = function
        if report := (options or {}).get("report"):
            call = fault(function)
            for line in ("took mm(a) as gemm", "left mm(a): why", "left mm(b): why"):
                report(line)

        def compiled():
            _Clock.milliseconds += 1 if backend else 3
            return call()

        return compiled

    def in_graph(step):
        capture()
        return step

    with (
        mock.patch.dict(os.environ),
        mock.patch.object(torch, "compile", compile_),
        mock.patch.object(race, "AsyncCompile"),
        mock.patch.multiple(
            torch.cuda,
            Event=_Clock,
            synchronize=lambda: None,
            reset_peak_memory_stats=lambda: None,
            memory_allocated=lambda: 1 << 20,
            max_memory_allocated=lambda: 3 << 20,
        ),
        mock.patch.multiple(probes, in_graph=in_graph, kernels=lambda _: [("k", 5, 1)]),
        mock.patch.object(race.gc, "collect"),
    ):
        yield


def _race(name, folder, fault=lambda call: call, captures=(None, None)):
    model = tiny(name)
    outcome = ModelOutcome(model.id, model.group)
    with stand_ins(fault, mock.Mock(side_effect=captures)):
        stages = race.Race(race.Rules(device="cpu"), model, outcome, folder).stages()
        assert [access for access, _ in stages][-1] is Access.ALONE
    return outcome


@pytest.mark.parametrize("name", ["llama1b-decode-1", "llama1b-4l-train"])
def test_a_race_fills_in_its_outcome(name, tmp_path):
    outcome = _race(name, tmp_path)
    assert (outcome.void, outcome.ratio()) == ([], 3)
    assert outcome.us == {"tensorcore": 1000, "inductor": 3000}
    assert outcome.no_graph_us == outcome.us | {"eager": 0}
    assert outcome.graphs == ("decode" in name)
    assert outcome.no_guards_us == (outcome.us if outcome.graphs else {})
    assert outcome.launches == {"tensorcore": 5, "inductor": 5}
    assert outcome.peak_mib == {"tensorcore": 2, "inductor": 2}
    assert outcome.left == {"mm: why": 2}


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("llama1b-4l-train", lambda call: lambda: 1.1 * call()),
        ("llama1b-decode-1", lambda call: lambda: float("nan") * call()),
        # The logits are right, but no later call writes to the cache.
        ("llama1b-decode-1", lambda call: torch.no_grad()(call)().clone),
    ],
)
def test_a_wrong_step_voids_the_ratio(name, fault, tmp_path):
    outcome = _race(name, tmp_path, fault)
    assert outcome.errors["inductor"] == 0
    assert outcome.ratio() is None
    assert outcome.void[0].startswith("tensorcore has the error")


def test_only_the_peer_may_rule_out_graphs(tmp_path):
    refusal = RuntimeError("it waits")
    outcome = _race("llama1b-decode-1", tmp_path, captures=[refusal])
    assert (outcome.graphs, outcome.ratio()) == (False, 3)
    outcome = _race("llama1b-decode-1", tmp_path, captures=[None, refusal])
    assert outcome.void == ["tensorcore cannot be captured: it waits"]
