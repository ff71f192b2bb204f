"""Calls on device arrays, under the mock driver, whose GPU computes nothing."""

import sys

import pytest

from tensorcore.tests.support.processes import run

PRELUDE = """
import gc, itertools, resource, sys
import numpy, tensorcore
from tensorcore._runtime import capi
from tensorcore._testing.sources import Matrix, gemm_source

addresses = itertools.count(1 << 32, 1 << 20)

def on_gpu(device=0):
    array = capi.Array.of((64, 64), "float16")
    array.data, array.device_type, array.device_id = next(addresses), 2, device
    return array

a, b, c = on_gpu(), on_gpu(), on_gpu()
function = tensorcore.compile(gemm_source(*[Matrix(64, 64, "f16")] * 3, "NN"))
"""


@pytest.fixture
def on_mock(checkout):
    def call(script):
        return run(
            sys.executable,
            "-c",
            PRELUDE + script,
            LD_LIBRARY_PATH=str(checkout.mock_driver),
        )

    return call


@pytest.fixture
def printed(on_mock):
    def call(script):
        done = on_mock(script)
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout.splitlines()

    return call


def test_the_gpu_is_described(printed):
    assert printed("""
(gpu,) = tensorcore.devices()
print(gpu.name, gpu.chip, gpu.capability, gpu.sparsity, gpu.sm_count)
print(gpu.memory_bytes >> 30, round(gpu.operations_per_second["f16", "f32"], -14))
""") == ["Mock GPU sm_90a 90 True 132", "80 1100000000000000.0"]


def test_prepare_loads_and_a_call_only_launches(on_mock):
    done = on_mock("""
function.prepare(a, b)
print("prepared", file=sys.stderr, flush=True)
function(a, b, out=c)
""")
    assert done.returncode == 0, done.stderr
    lines = [line.split()[:2] for line in done.stderr.splitlines()]
    assert lines == [["mock:", "loaded"], ["prepared"], ["mock:", "launched"]]


def test_arrays_are_in_one_place(printed):
    assert printed("""
for other in (numpy.zeros((64, 64), "float16"), on_gpu(1)):
    try:
        tensorcore.matmul(a, other, out=c)
    except tensorcore.Error as error:
        print(error)
""") == [
        "other is in the host's memory, but input is on cuda:0",
        "other is on cuda:1, but input is on cuda:0",
    ]


def test_a_refusal_has_the_caller_s_names(printed):
    (line,) = printed("""
try:
    tensorcore.linear(a, b, residual=c, out=c)
except tensorcore.Error as error:
    print(error)
""")
    assert line == "residual overlaps out, and one of them is written"


def test_a_workspace_is_checked_and_used(printed):
    *refusals, launches = printed("""
pinned = "tile = [64, 64, 32], split_k = 2, reducer = kernel"
split = tensorcore.compile(gemm_source(*[Matrix(64, 64, "f16")] * 3, "NN", pinned))
def memory(size, stride=1):
    array = capi.Array.of((size,), "uint8")
    array.data, array.device_type, array.strides[0] = 1 << 40, 2, stride
    return array
size = split.workspace_size(a, b)
for workspace in memory(size - 1), memory(size, 2), numpy.zeros(size), [], memory(size):
    try:
        split(a, b, c, workspace=workspace)
    except tensorcore.Error as error:
        print(error)
print(tensorcore.totals()["launches"])
""")
    reasons = "needs", "not contiguous", "not on the GPU", "workspace: a list is not"
    assert all(x in line for x, line in zip(reasons, refusals, strict=True)), refusals
    assert launches == "2"


def test_calls_and_refusals_leak_nothing(printed):
    (line,) = printed("""
def measure(count):
    for _ in range(count):
        function(a, b, c, stream=1 << 40)
        function.workspace_size(a, b)
        tensorcore.matmul(a, b, out=c)
        for refused in (a, None):
            try:
                function(a, b, refused)
            except tensorcore.Error:
                pass
    gc.collect()
    kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return kib, sys.getallocatedblocks(), sys.getrefcount(a), sys.getrefcount(None)

before, after = measure(1000), measure(20000)
print(*(y - x for x, y in zip(before, after)))
""")
    kib, *counts = map(int, line.split())
    assert kib < 512
    assert max(map(abs, counts)) < 100


def test_a_function_is_compiled_for_the_device_that_is_named(printed):
    assert printed("""
source = gemm_source(*[Matrix(64, 64, "f16")] * 3, "NN")
ones = numpy.ones((64, 64), "float16")
print(tensorcore.compile(source, device="sim")(ones, ones).min())
for device in ("cuda:0", "cuda:1", "gpu"):
    try:
        print(tensorcore.compile(source, device=device).ptx == function.ptx)
    except tensorcore.Error as error:
        print(error)
""") == [
        "64.0",
        "True",
        "cannot use cuda:1: there is no cuda:1; the last GPU is cuda:0",
        "unknown device 'gpu'; give cuda:N or sim",
    ]


def test_an_option_may_be_any_path(printed, tmp_path):
    (tmp_path / "card.json").write_text("{")
    (line,) = printed(f"""
import os
try:
    source = gemm_source(*[Matrix(64, 64, "f16")] * 3, "NN")
    tensorcore.compile(source, calibration=next(os.scandir("{tmp_path}")))
except tensorcore.Error as error:
    print("{tmp_path}/card.json" in str(error))
""")
    assert line == "True"
