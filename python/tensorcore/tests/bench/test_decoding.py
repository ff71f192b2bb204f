"""The benchmark of decoding, on tiny models and with stand-ins for the GPU."""

import dataclasses
import itertools
import json
import sys
from unittest import mock

import pytest

import tensorcore
from tensorcore.bench.decoding import MODEL_LIST
from tensorcore.bench.decoding.__main__ import main
from tensorcore.bench.harness import command
from tensorcore.bench.models import catalog, workers
from tensorcore.bench.models.outcome import ModelOutcome
from tensorcore.tests.bench.test_model_races import stand_ins
from tensorcore.tests.support.processes import run
from tensorcore.tests.support.torch_compile import TIME_OUT, Compiled, torch

pytest.importorskip("transformers", reason="it is not installed")

from tensorcore.bench.decoding import fp8, race
from tensorcore.bench.models import probes, programs

_TINY = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
_TINY |= {"num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 1000}
# These count the elements of a tiny model. A head has 32 channels.
LINEAR = 2 * (2 * 64 * 64 + 2 * 32 * 64 + 3 * 128 * 64)
CHANNELS = 2 * (2 * 64 + 2 * 32 + 2 * 128 + 64)
NORMS, HEAD = 5 * 64, 1000 * 64
# Each of 8 sequences has 16 keys and 16 values in each layer.
CACHED = 8 * 2 * 16 * 2 * 32


def listed(name):
    (model,) = catalog.read([MODEL_LIST], [name])
    return model


def tiny(name):
    model = listed(name)
    return dataclasses.replace(model, length=32, config=model.config | _TINY)


def _scaled_mm(a, b, scale_a, scale_b, bias, out_dtype):
    """Stands in for PyTorch's op, which takes no scales for rows on a CPU."""
    return ((a.float() * scale_a) @ (b.float() * scale_b)).to(out_dtype)


def test_the_models_have_the_stock_sizes_and_share_one_h100():
    models = catalog.read([MODEL_LIST], [])
    assert [model.id for model in models] == [
        f"{group}-{batch}" for group in ("llama1b", "llama8b") for batch in (1, 8, 64)
    ]
    small, large = catalog.select(["llama1b-decode-1", "llama8b-8l-decode-32"])
    sizes = {"llama1b": small.config}
    sizes["llama8b"] = large.config | {"num_hidden_layers": 32}
    for model in models:
        assert (model.id, model.length) == (f"{model.group}-{model.batch}", 1024)
        assert sizes[model.group].items() <= model.config.items()
    assert workers.take_wave(list(models), jobs=16, gib=79) == models


def test_no_weight_is_made_in_f32():
    types, convert = set(), torch.nn.Module.bfloat16

    def note_and_convert(module):
        types.update(x.dtype for x in module.parameters())
        return convert(module)

    with mock.patch.object(torch.nn.Module, "bfloat16", note_and_convert):
        programs.build(tiny("llama8b-1"), "cpu")
    assert types == {torch.bfloat16}


@pytest.mark.parametrize(("name", "rows"), [("llama1b-8", 0), ("llama8b-8", 8)])
def test_a_step_reads_each_weight_once_and_the_filled_cache(name, rows):
    program = programs.build(tiny(name), "cpu")
    others = 2 * (NORMS + HEAD + rows * 64 + CACHED)
    assert race.step_bytes(program, 8) == 2 * LINEAR + others
    fp8.quantize(program.module)
    assert race.step_bytes(program, 8) == LINEAR + 4 * CHANNELS + others


def test_a_copy_counts_what_it_reads_and_what_it_writes():
    def time(steps):
        ((name, step),) = steps.items()
        # Each copy takes 2 microseconds.
        return {name: 2 * len(step())}

    with (
        mock.patch.object(race, "COPY_BYTES", 3000),
        mock.patch.multiple(probes, in_graph=lambda step: step, median_us=time),
    ):
        assert race.copy_gbps("cpu") == 3


def _race(rules, folder, fault=lambda call: call, captures=(None, None)):
    """Our step takes 1 ms and the peer's 3, and a copy moves 1 GB/s."""
    model = tiny("llama8b-8")
    outcome = ModelOutcome(model.id, model.group)
    with (
        stand_ins(fault, mock.Mock(side_effect=captures)),
        mock.patch.object(race, "copy_gbps", return_value=1),
        mock.patch.object(torch, "_scaled_mm", _scaled_mm),
    ):
        list(dataclasses.replace(rules, device="cpu")(model, outcome, folder))
    return outcome


@pytest.mark.parametrize(
    ("flags", "linear_bytes", "shares"),
    [
        ([], 2 * LINEAR, {"tensorcore": 0.3099, "inductor": 0.1033}),
        (
            ["--weights=fp8", "--peer=none"],
            LINEAR + 4 * CHANNELS,
            {"tensorcore": 0.2403},
        ),
    ],
)
def test_the_command_prints_and_logs_the_rates(
    flags, linear_bytes, shares, tmp_path, capsys
):
    def run_here(models, rules, **_):
        assert models == [listed("llama8b-8")]
        yield _race(rules, tmp_path)

    log = tmp_path / "log.jsonl"
    arguments = ["", "llama8b-8", "--replays=3", f"--log={log}", *flags]
    with (
        mock.patch.object(sys, "argv", arguments),
        mock.patch.object(command, "require_gpu", return_value="a card"),
        mock.patch.object(torch.cuda, "get_device_properties"),
        mock.patch.object(workers, "run", run_here),
    ):
        assert main() == 0
    line, printed = json.loads(log.read_text()), capsys.readouterr().out
    assert line["step_bytes"] == linear_bytes + 2 * (NORMS + HEAD + 8 * 64 + CACHED)
    assert line["share_of_copy"] == shares
    rates = {"tensorcore": 8000, "inductor": 2666.7}
    assert line["tokens_per_s"] == {name: rates[name] for name in shares}
    assert (line["copy_gbps"], line["replays"]) == (1, 3)
    assert line["weights"] == ("fp8" if flags else "bf16")
    share = f"{shares['tensorcore']:.1%}"
    assert f"1000 us, 8000 tokens/s, {share} of a copy's bandwidth" in printed
    assert "a copy moves 1 GB/s" in printed
    assert "3 replays compared" in printed


def test_one_flipped_bit_voids_the_result(tmp_path):
    def flip_now_and_then(call):
        calls = itertools.count()

        def flipping():
            logits = call()
            logits.view(torch.int16)[-1, -1, -1] ^= next(calls) % 4 == 0
            return logits

        return flipping

    assert _race(race.DecodingRules(), tmp_path, flip_now_and_then).void == []
    outcome = _race(race.DecodingRules(replays=4), tmp_path, flip_now_and_then)
    # The flipped replay may be the one that the others are compared with.
    assert outcome.void in ([f"{n} of 4 replays gave other bits"] for n in (1, 3))
    assert outcome.ratio() is None


@pytest.mark.parametrize("skipped", ["logits", "cache"])
def test_a_replay_does_not_pass_on_what_the_last_one_wrote(skipped):
    arrays = {"logits": torch.zeros(4), "cache": torch.zeros(4)}
    calls = itertools.count()

    def replay():
        is_faulty = next(calls) in (2, 5)
        for name, x in arrays.items():
            if not (is_faulty and name == skipped):
                x.fill_(1)
        return [arrays["logits"]]

    program = programs.Program(None, None, written=[arrays["cache"]])
    assert race.differing_replays(program, replay, 5) == 2


def test_a_step_without_a_graph_has_no_rates(tmp_path):
    rules = race.DecodingRules(peer=None, replays=2)
    outcome = _race(rules, tmp_path, captures=[RuntimeError("it waits")])
    assert outcome.void == ["the step was timed without a CUDA graph"]
    assert not {"tokens_per_s", "share_of_copy", "replays"} & set(outcome.log_line())


@TIME_OUT
def test_an_fp8_step_is_one_function_of_fp8_gemms():
    program = programs.build(tiny("llama1b-8"), "cpu")
    eager = program.step(program.call)
    unquantized = program.sample(eager)
    fp8.quantize(program.module)
    with mock.patch.object(torch, "_scaled_mm", _scaled_mm):
        expected = program.sample(eager)
    assert 0 < (expected - unquantized).norm() < 0.1 * expected.norm()

    compiled = Compiled(program.call, devices=("cpu",))
    calls = tensorcore.totals()["calls"]
    got = program.sample(program.step(compiled))
    assert (got - expected).norm() < 0.05 * expected.norm()
    assert (tensorcore.totals()["calls"] - calls, compiled.left) == (1, [])
    gemms = [x for x in compiled.lines if x.startswith("took _scaled_mm(float8_e4m3fn")]
    assert len(gemms) == 2 * 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["llama8b-2"], "called 'llama8b-2'; the groups are: llama1b, llama8b"),
        (["--replays", "0"], "'0' is no integer from 1"),
        (["--weights", "int4"], "invalid choice: 'int4'"),
        (["llama1b", "--weights", "fp8", "llama8b-64"], "a GPU is needed"),
    ],
)
def test_a_failed_command_writes_nothing(tmp_path, arguments, message):
    module = sys.executable, "-m", "tensorcore.bench.decoding"
    log = tmp_path / "log.jsonl"
    done = run(*module, *arguments, "--log", log, CUDA_VISIBLE_DEVICES="")
    assert done.returncode
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())
