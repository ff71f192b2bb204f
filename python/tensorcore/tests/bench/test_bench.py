"""The parts of tc-bench that need no GPU."""

import json
import math
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

import tensorcore
from tensorcore.bench import workloads
from tensorcore.bench.harness.report import Outcome, summarize
from tensorcore.bench.sweep import schedules
from tensorcore.tests.support.damage import COUNT, damage

GEMM = {"id": "a", "group": "g", "op": "gemm", "dtype": "f16", "layout": "NT"}
GEMM |= {"m": 8, "n": 8, "k": 8}


def line(**changes):
    return json.dumps(GEMM | changes).encode()


def test_the_default_list():
    listed = workloads.load(workloads.DEFAULT_LIST)
    assert len(listed) == 86
    chosen = workloads.select(listed, ["tall", "dense", "square-1024"])
    assert Counter(w["group"] for w in chosen) == {"dense": 14, "awkward": 1}


def test_a_byte_order_mark_crlf_and_blank_lines_are_fine(tmp_path):
    path = tmp_path / "list.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + line() + b"\r\n \r\n\r\n" + line(id="b"))
    assert workloads.load(path) == [GEMM, GEMM | {"id": "b"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (line() + b"\n\n" + line()[:20], ":3: not JSON"),
        (b"[1]", ":1: a workload is a JSON object"),
        (b'{"id": "a", "op": "gemm"}', ":1: the field 'group' is missing"),
        (line(m=0), ":1: 'm' must be a positive integer, not 0"),
        (line(k=True), ":1: 'k' must be a positive integer, not true"),
        (line(layout="nt"), ":1: 'layout' must be NN, NT, TN or TT"),
        (line(batch=0), ":1: 'batch' must be a positive integer, not 0"),
        (line(op="grouped_gemm", rows=[2, -1]), ":1: 'rows' must be a list of sizes"),
        (line(op="grouped_gemm", rows=[0]), ":1: 'rows' must be a list of sizes"),
        (line(op="attention", batch=1), ":1: the field 'heads' is missing"),
        (line() + b"\n" + line(), ":2: the id 'a' is used twice"),
        (b"\n", " has no workloads"),
        (b"\xff\xfe{\x00", " is not UTF-8"),
    ],
)
def test_a_bad_list_is_located(tmp_path, content, message):
    path = tmp_path / "list.jsonl"
    path.write_bytes(content)
    with pytest.raises(tensorcore.Error, match=f"list.jsonl{message}"):
        workloads.load(path)


@pytest.mark.parametrize("module", ["tensorcore.bench", "tensorcore.bench.sweep"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jsonl"], "cannot read absent.jsonl"),
        (["densest"], "no workload or group is called 'densest'"),
        (["list.jsonl", "dense"], "the groups are: g"),
        (["list.jsonl", "--log", "list.jsonl"], "would overwrite"),
        (["--calibration", "list.jsonl", "--log", "list.jsonl"], "the calibration"),
        (["--fast"], "unrecognized arguments"),
        (["--calibration", "absent.json"], "there is no file absent.json"),
        (["dense", "held-out"], "PyTorch"),
    ],
)
def test_a_failed_command_writes_nothing(tmp_path, module, arguments, message):
    (tmp_path / "list.jsonl").write_bytes(line())
    done = subprocess.run(
        [sys.executable, "-m", module, "--log", "log.jsonl", *arguments],
        cwd=tmp_path,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [line()]


def timed(name, group, ours, **more):
    us = {"tensorcore": ours, "slow": 16.0, "fast": 8.0}
    return Outcome(name, group, floor_us=1.0, us=us, **{"error": 0.0} | more)


def test_a_figure_is_the_geometric_mean_against_the_best_peer():
    outcomes = [
        timed("a", "mixed", 1.0),
        timed("b", "mixed", 16.0),
        Outcome("c", "mixed", unsupported="gemm on f64"),
        Outcome("d", "none", unsupported="the op conv"),
    ]
    assert [" ".join(figure.split()) for figure in summarize(outcomes)] == [
        "mixed 2.000 over 2 of 3 workloads",
        "none unsupported",
    ]


def test_the_tuned_function_is_no_peer_and_has_its_own_figure():
    outcome = timed("a", "g", 4.0)
    outcome.us["tensorcore-tuned"] = 2.0
    assert [outcome.log_line()[key] for key in ("ratio", "tuned_ratio")] == [2, 4]
    assert summarize([outcome])[0].endswith("1 of 1 workloads, and 4.000 tuned")


def test_a_wrong_result_voids_the_ratio_and_the_group():
    wrong = timed("b", "g", 1.0, error=math.inf, void=["tensorcore is wrong"])
    logged = json.loads(json.dumps(wrong.log_line(), allow_nan=False))
    assert (logged["ratio"], logged["void"]) == (None, ["tensorcore is wrong"])
    assert summarize([timed("a", "g", 1.0), wrong])[0].endswith("void, because of b")


def test_peers_that_were_left_out_are_stated():
    partial = timed("a", "g", 2.0, left_out=["inductor"])
    alone = Outcome("b", "h", 1.0, 0.0, {"tensorcore": 1.0}, left_out=["grouped_mm"])
    assert partial.log_line()["left_out"] == ["inductor"]
    assert str(partial).endswith("without inductor")
    assert "no peer" in str(alone)
    assert [" ".join(figure.split()) for figure in summarize([partial, alone])] == [
        "g 4.000 over 1 of 1 workloads, without inductor",
        "h no ratio, without grouped_mm",
    ]


def test_no_shape_is_in_two_of_the_benchmarks_the_fit_and_the_held_out():
    sizes = *"mnk", "heads", "q_len", "kv_len", "dim"

    def shape(workload):
        return tuple(workload.get(size) for size in sizes)

    swept = workloads.load(workloads.SWEEP_LIST)
    assert Counter(w["group"] for w in swept) == {
        "fit": 261,
        "held-out": 38,
        "chains": 66,
        "held-out-chains": 12,
        "fit-attention": 54,
        "held-out-attention": 20,
    }
    benchmarks = set(map(shape, workloads.load(workloads.DEFAULT_LIST)))
    assert len(set(map(shape, swept)) - benchmarks) == len(swept)


H100 = {"chip": "sm_90a", "sm_count": 132, "l2_bytes": 50 << 20, "hertz": 1.98e9}
H100 |= {"memory_bytes_per_second": 3.35232e12}


def test_a_sweep_s_target_is_in_the_units_of_the_options():
    assert schedules.target_of(H100, "sm_80") == {
        "chip": "sm_80",
        "sm_count": 132,
        "l2_kib": 51200,
        "clock_mhz": 1980,
        "memory_gbps": 3352,
    }


@pytest.mark.parametrize("causal", [False, True])
def test_an_attention_and_its_peer_meet_the_reference(monkeypatch, causal):
    torch = pytest.importorskip("torch")
    from tensorcore.bench.cases import attention

    # A low limit makes the reference work in several chunks.
    monkeypatch.setattr(attention, "_MAX_SCORES", 5000)
    workload = {"op": "attention", "batch": 2, "heads": 4, "kv_heads": 2, "dim": 64}
    workload |= {"q_len": 70, "kv_len": 70, "causal": causal, "dtype": "bf16"}
    case = attention.Attention(workload)
    torch.manual_seed(0)
    *inputs, result = (torch.randn(2, n, 70, 64).bfloat16() for n in (4, 2, 2, 4))
    exact = case.reference(*inputs)
    scale = exact.abs() + case.typical(exact)
    (flash,) = case.peers()["flash2"]()
    for implementation in (case.ours(tensorcore.compile(case.source())), flash):
        error = (implementation(*inputs, result) - exact).abs() / scale
        assert error.max() <= case.tolerance
    assert ((exact.roll(1, 2) - exact).abs() / scale).max() > 16 * case.tolerance


@pytest.mark.parametrize(
    ("group", "count"), [("attention", 5), ("attention-backward", 4)]
)
def test_the_listed_attentions_compile(group, count):
    pytest.importorskip("torch")
    from tensorcore.bench.cases.registry import case_of

    listed = workloads.select(workloads.load(workloads.DEFAULT_LIST), [group])
    assert len(listed) == count
    for workload in listed:
        source = case_of(workload).source()
        assert "wgmma" in tensorcore.compile(source, chip="sm_90a").ptx


def test_listed_schedules_are_strings():
    with pytest.raises(tensorcore.Error, match="a: 'schedules' must be a list"):
        schedules.listed(GEMM | {"schedules": "stages = 4"})


def test_a_damaged_list_of_workloads_is_read_or_refused(tmp_path):
    path, refused = tmp_path / "list.jsonl", 0
    lines = workloads.DEFAULT_LIST.read_bytes().splitlines()
    for seed in range(COUNT * 50):
        draw = random.Random(seed)
        path.write_bytes(damage(draw.choice(lines), draw))
        try:
            assert len(workloads.load(path)) == 1
        except tensorcore.Error as error:
            refused += str(error).startswith(str(path))
    assert refused > COUNT * 10
