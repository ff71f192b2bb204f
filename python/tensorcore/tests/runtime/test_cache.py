"""The cache, the totals and the log, among threads and processes."""

import hashlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorcore
from tensorcore._files import tool
from tensorcore._testing.sources import Matrix, gemm_source


def gemm(m):
    a, b, c = Matrix(m, 64, "f16"), Matrix(64, 64, "f16"), Matrix(m, 64, "f32")
    return gemm_source(a, b, c, "NT")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORCORE_CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path
    tensorcore.set_log("off")


def test_threads_compile_each_function_once():
    before = Counter(tensorcore.totals())
    with ThreadPoolExecutor(8) as pool:
        functions = list(pool.map(tensorcore.compile, [gemm(101), gemm(102)] * 4))
    assert Counter(tensorcore.totals()) - before == {"compiles": 2, "memory_hits": 6}
    assert len({function.ptx for function in functions}) == 2


def test_a_fallback_is_reported_on_a_hit_too():
    lines = []
    tensorcore.set_log("info", lambda *line: lines.append(line))
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="falling back"):
            tensorcore.compile(gemm(103), chip="sm_61")
    with pytest.raises(tensorcore.Error):
        tensorcore.compile("nonsense")
    assert [(level, text.split()[0]) for level, text in lines[-6:]] == [
        ("info", "compiling"),
        ("warning", "<source>:3:13:"),
        ("info", "cache"),
        ("warning", "<source>:3:13:"),
        ("info", "compiling"),
        ("error", "<source>:1:1:"),
    ]


def test_an_unknown_level_is_refused():
    with pytest.raises(tensorcore.Error, match="they are off, error"):
        tensorcore.set_log("verbose")


# The worker prints each tuning result once it is stored, and a hash of each kernel. The
# cache is small, so entries are evicted and written all the time.
WORKER = """
import hashlib, json, os, random, subprocess, sys, tensorcore
os.environ["TENSORCORE_CACHE_MIB"] = "1"
tc_cache, sources, result = sys.argv[1], *map(json.loads, sys.argv[2:])
while True:
    result["problem"] = str(random.random())
    text = json.dumps({"version": 1, "results": [result]}).encode()
    subprocess.run([tc_cache, "import", "-"], input=text, check=True, stdout=-3)
    os.write(1, f"stored {result['problem']}\\n".encode())
    index = random.randrange(len(sources))
    ptx = tensorcore.compile(sources[index], deterministic=True).ptx
    digest = hashlib.sha1(ptx.encode()).hexdigest()
    os.write(1, f"compiled {index} {digest}\\n".encode())
"""


def test_killed_processes_lose_no_result_and_leave_no_wrong_kernel(folder):
    sources = [gemm(m) for m in range(8, 32)]
    result = {"gpu": "G", "objective": "time", "schedule": "", "chip": "sm_90a"}
    result |= dict.fromkeys(
        ["us", "candidates", "sm_count", "l2_kib", "clock_mhz", "memory_gbps"], 1
    )
    command = [sys.executable, "-c", WORKER, tool("tc-cache")]
    command += map(json.dumps, (sources, result))
    log, draw = folder / "log", random.Random(0)

    def read(kind):
        lines = map(str.split, log.read_text().splitlines())
        return [line[1:] for line in lines if line[0] == kind]

    def start():
        with log.open("a") as output:
            return subprocess.Popen(command, stdout=output, start_new_session=True)

    def kill(worker):
        os.killpg(worker.pid, signal.SIGKILL)
        assert worker.wait() == -signal.SIGKILL

    workers = [start() for _ in range(8)]
    try:
        while len(read("compiled")) < 100:
            time.sleep(draw.uniform(0, 1))
            kill(workers.pop(draw.randrange(8)))
            workers.append(start())
    finally:
        for worker in workers:
            kill(worker)

    exported = json.loads(subprocess.check_output([tool("tc-cache"), "export"]))
    kept = {each["problem"] for each in exported["results"]}
    assert {problem for (problem,) in read("stored")} <= kept
    for index, digest in set(map(tuple, read("compiled"))):
        ptx = tensorcore.compile(
            sources[int(index)], cache=False, deterministic=True
        ).ptx
        assert hashlib.sha1(ptx.encode()).hexdigest() == digest
