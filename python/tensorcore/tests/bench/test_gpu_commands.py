"""tc-bench and the sweep, on a GPU."""

import json
import sys

import pytest

from tensorcore.tests.support.gpu import MARKS
from tensorcore.tests.support.processes import run

pytestmark = MARKS


def bench(module, directory, workloads, *flags):
    listed, log = directory / "workloads.jsonl", directory / "log.jsonl"
    listed.write_text("".join(json.dumps(w) + "\n" for w in workloads))
    done = run(sys.executable, "-m", module, listed, "--log", log, *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    return [json.loads(line) for line in log.read_text().splitlines()]


SMALL = {"id": "small", "group": "g", "op": "gemm", "dtype": "bf16", "layout": "TN"}
SMALL |= {"m": 136, "n": 264, "k": 72}


GROUPED = {"id": "grouped", "group": "g", "op": "grouped_gemm", "dtype": "bf16"}
GROUPED |= {"rows": [70, 0, 130], "n": 264, "k": 72}


def test_tc_bench_logs_every_workload(tmp_path):
    workloads = [
        SMALL,
        SMALL | {"id": "odd", "m": 137, "batch": 3},
        GROUPED,
        SMALL | {"id": "narrow", "dtype": "i4"},
    ]
    flag = "--peers=cublas,cublaslt-tuned,grouped_mm"
    small, odd, grouped, narrow = bench("tensorcore.bench", tmp_path, workloads, flag)
    assert (
        set(small["us"]) == set(odd["us"]) == {"tensorcore", "cublas", "cublaslt-tuned"}
    )
    assert set(grouped["us"]) == {"tensorcore", "grouped_mm"}
    assert all(0 < line["error"] < 2**-8 for line in (small, odd, grouped))
    peer = min(small["us"]["cublas"], small["us"]["cublaslt-tuned"])
    assert small["ratio"] == pytest.approx(peer / small["us"]["tensorcore"])
    assert odd["left_out"] == ["inductor"]
    assert narrow["unsupported"] == "gemm on i4"
    assert (narrow["us"], narrow["ratio"]) == ({}, None)


def test_the_sweep_takes_listed_schedules_or_else_candidates(tmp_path):
    schedules = ["tile = [64, 64, 64]", "tile = [256, 256, 128], stages = 8"]
    workloads = [SMALL | {"schedules": schedules}, GROUPED]
    records = bench("tensorcore.bench.sweep", tmp_path, workloads, "--candidates=3")
    assert [record["id"] for record in records] == 2 * ["small"] + 4 * ["grouped"]
    assert [record["schedule"] for record in records[:3]] == ["", schedules[0], ""]
    for record in records:
        assert record["right"]
        assert record["schedule"] in record["source"]
        assert record["target"]["chip"] == "sm_90a"


@pytest.mark.timeout(600, method="thread")
def test_stock_models_are_raced():
    from tensorcore.bench.models import race, workers
    from tensorcore.tests.bench.test_model_races import tiny

    models = [tiny("llama1b-decode-1"), tiny("llama1b-4l-train")]
    rules = race.Rules(profile=True)
    decode, train = workers.run(models, rules, jobs=2, gib=80, timeout=400)
    assert (decode.void, train.void) == ([], [])
    assert (decode.graphs, train.graphs) == (True, False)
    for outcome in (decode, train):
        assert outcome.ratio() > 0
        assert all(outcome.launches[name] > 1 for name in outcome.us)
        assert set(outcome.kernels) == {"tensorcore", "inductor"}


@pytest.mark.timeout(600, method="thread")
@pytest.mark.parametrize("weights", ["bf16", "fp8"])
def test_a_decoding_step_is_rated_and_replayed(weights):
    from tensorcore.bench.decoding.race import DecodingRules
    from tensorcore.bench.models import workers
    from tensorcore.tests.bench.test_decoding import tiny

    rules = DecodingRules(peer=None, weights=weights, replays=20)
    (outcome,) = workers.run([tiny("llama8b-8")], rules, jobs=1, gib=80, timeout=400)
    assert (outcome.void, outcome.replays) == ([], 20)
    assert 100 < outcome.copy_gbps < 20_000
    assert 0 < outcome.share_of_copy["tensorcore"] < 1
