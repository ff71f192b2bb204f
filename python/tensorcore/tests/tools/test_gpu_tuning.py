"""Tuning and profiling on a GPU."""

import json
import os
import shutil
import signal
from collections import Counter

import pytest

import tensorcore
from tensorcore._files import tool
from tensorcore.tests.support.gpu import MARKS, torch
from tensorcore.tests.support.processes import run, tc_run

pytestmark = MARKS

UPDATE = """
!t = memref<64x64xf16>
func.func @f(%a: !t, %b: !t, %c: !t) {
  %one = arith.constant 1.0 : f32
  tensorcore.gemm ins(%a, %b : !t, !t) outs(%c : !t) beta(%one)
  return
}
"""


@pytest.fixture(autouse=True)
def _own_database(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORCORE_CACHE_DIR", str(tmp_path))


def stored():
    return json.loads(run(tool("tc-cache"), "export").stdout)["results"]


@pytest.mark.filterwarnings("error")
def test_tuning_repeats_no_update():
    a, c = (torch.ones(64, 64, dtype=torch.half, device="cuda") for _ in range(2))
    function = tensorcore.compile(UPDATE, tune=True)
    before = Counter(tensorcore.totals())
    function(a, a, c)
    assert (c == 65).all()
    assert "among 8 candidates" in function.explanation
    done = Counter(tensorcore.totals()) - before
    assert (done["calls"], done["launches"], done["operations"]) == (1, 1, 2 * 64**3)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("mlp", ["--shape", "0:77x256"]),
        ("int4", ["--shape", "0:5x512"]),
        ("conv", ["--shape", "0:2x3x64x64"]),
        ("sparse", ["--entry", "layer"]),
        *((name, []) for name in ("fp8", "torch-bottleneck")),
    ],
)
def test_every_op_of_an_example_is_tuned(name, flags):
    flags = [*flags, "--tune", "--tune-candidates=2", "--check", "--json"]
    done = tc_run(tensorcore.example(name), *flags)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    topics = Counter(line["topic"] for line in json.loads(done.stdout)["explanation"])
    assert topics["tuned"] == topics["tile"] > 0


@pytest.mark.filterwarnings("error")
def test_energy_objective():
    tensorcore.compile(UPDATE, tune=True, objective="energy", tune_candidates=2)
    (result,) = (each for each in stored() if each["objective"] == "energy")
    assert 5 < result["joules"] / result["us"] * 1e6 < 2000


def test_ctrl_c_keeps_what_is_known():
    def interrupt(done, total):
        if done == 3:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tensorcore.compile(UPDATE, tune=True, tune_candidates="all", progress=interrupt)
    assert 3 <= stored()[0]["candidates"] < 100


def test_profile(tmp_path):
    trace = tmp_path / "trace.json"
    done = tc_run(tensorcore.example("torch-transformer"), "--trace", trace, "--json")
    assert done.returncode == 0, done.stderr
    kernels = json.loads(done.stdout)["profile"]
    assert sum(kernel["tflops"] > 0 for kernel in kernels) == 5
    assert all(0 < kernel["roofline_share"] < 1 for kernel in kernels)
    events = json.loads(trace.read_text())["traceEvents"]
    names = [event["name"] for event in events if event["ph"] == "X"]
    assert names == [kernel["kernel"] for kernel in kernels]


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_nsight_sees_the_ranges():
    example = tensorcore.example("pinned")
    flags = ["--nvtx", "--nvtx-include", "pinned/", "--section", "LaunchStats"]
    done = run("ncu", *flags, "--clock-control", "none", tool("tc-run"), example)
    assert "gemm_512x768x256" in done.stdout, done.stdout + done.stderr
    assert "pinned.mlir:6:8" in done.stdout
