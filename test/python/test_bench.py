"""The parts of tc-bench that need no GPU."""

import json
import math
import os
import subprocess
import sys
from collections import Counter

import pytest

import tensorcore
from tensorcore.bench import schedules, workloads
from tensorcore.bench.report import Outcome, summarise

GEMM = {"id": "a", "group": "g", "op": "gemm", "dtype": "f16", "layout": "NT"}
GEMM |= {"m": 8, "n": 8, "k": 8}


def line(**changes):
    return json.dumps(GEMM | changes).encode()


def test_the_default_list():
    listed = workloads.load(workloads.DEFAULT_LIST)
    assert len(listed) == 79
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
        (["--fast"], "unrecognized arguments"),
        (["dense"], "PyTorch"),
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
    assert [" ".join(figure.split()) for figure in summarise(outcomes)] == [
        "mixed 2.000 over 2 of 3 workloads",
        "none unsupported",
    ]


def test_a_wrong_result_voids_the_ratio_and_the_group():
    wrong = timed("b", "g", 1.0, error=math.inf, void=["tensorcore is wrong"])
    logged = json.loads(json.dumps(wrong.log_line(), allow_nan=False))
    assert (logged["ratio"], logged["void"]) == (None, ["tensorcore is wrong"])
    assert summarise([timed("a", "g", 1.0), wrong])[0].endswith("void, because of b")


def test_a_sweep_tries_no_tile_or_cluster_taller_than_the_problem_needs():
    tried = schedules.plausible(m=16, n=4096, sm_count=132)
    assert tried
    assert all("tile = [64," in s and "cluster = [1," in s for s in tried)


def test_listed_schedules_are_strings():
    with pytest.raises(tensorcore.Error, match="a: 'schedules' must be a list"):
        schedules.listed(GEMM | {"schedules": "stages = 4"})
