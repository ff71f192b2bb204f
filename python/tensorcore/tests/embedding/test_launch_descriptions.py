"""The example runtime, and an object file, give the driver what the JIT gives it."""

import json
import sys

import pytest

from tensorcore._files import PACKAGE, tool
from tensorcore.tests.support.processes import run

EXAMPLES = PACKAGE / "examples"
# The script calls a function in each way, with a given dynamic size and misalignment.
SCRIPT = """
import ctypes, json, sys
import own_runtime, tensorcore
from tensorcore._runtime import capi

source, chip, description, library, size, offset = sys.argv[1:]
description = json.load(open(description))
(function,) = description["functions"]
NAMES = dict(f16="float16", bf16="bfloat16", f32="float32", i8="int8", i32="int32",
             f8E4M3FN="float8_e4m3fn", f8E5M2="float8_e5m2", ui8="uint8")
plain, arrays = [], []
for index, argument in enumerate(function["arguments"]):
    sizes = [int(size) if isinstance(x, str) else x for x in argument["sizes"]]
    array = capi.Array.of(tuple(sizes), NAMES[argument["type"]])
    array.data, array.device_type = (index + 1 << 36) + int(offset), 2
    for dim, stride in enumerate(argument.get("strides", [])):
        if not isinstance(stride, str):
            array.strides[dim] = stride
    plain.append((array.data, sizes, array.strides[: len(sizes)]))
    arrays.append(array)

print("next", file=sys.stderr, flush=True)
options = dict(entry=function["name"], chip=chip, device="cuda:0")
tensorcore.compile(open(source).read(), **options)(*arrays)
print("next", file=sys.stderr, flush=True)
own_runtime.Function(description)(*plain)
print("next", file=sys.stderr, flush=True)
library, loaded = ctypes.CDLL(library), ctypes.c_void_p()
symbol = function["name"] + "_object"
assert not library.tcFunctionLoad(getattr(library, symbol), ctypes.byref(loaded))
packed = (capi.Array * len(arrays))(*arrays)
assert not library.tcFunctionLaunch(loaded, packed, ctypes.c_size_t(len(arrays)), None)
"""

# These flags describe the mock driver's H100.
CARD = ["--sm-count=132", "--clock-mhz=1980", "--memory-gbps=3352", "--l2-kib=51200"]


def succeed(*command, **environment):
    done = run(*command, TENSORCORE_PTXAS="", **environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return done


@pytest.mark.parametrize(
    ("name", "entry", "chip"),
    [
        ("linear", "", "sm_90a"),
        ("mlp", "", "sm_90a"),
        ("mlp", "", "sm_80"),
        ("conv", "", "sm_90a"),
        ("strided", "", "sm_90a"),
        ("sparse", "layer", "sm_90a"),
        ("torch-bottleneck", "", "sm_90a"),
    ],
)
def test_three_ways_launch_alike(checkout, name, entry, chip, tmp_path):
    driver = str(checkout.mock_driver)
    source = EXAMPLES / f"{name}.mlir"
    description, library = tmp_path / "f.json", tmp_path / "f.so"
    command = [tool("tc-compile"), source, f"--entry={entry}", "--chip", chip, *CARD]
    succeed(*command, "--emit", "launches", "-o", description)
    succeed(*command, "--emit", "object", "-o", tmp_path / "f.o")
    runtime = PACKAGE / "lib" / "libTensorCoreRuntime.so"
    link = [tmp_path / "f.o", runtime, f"-Wl,-rpath,{runtime.parent}"]
    succeed("cc", "-shared", *link, "-o", library)
    # Sparsity metadata must be aligned.
    for size, offset in (1, 0), (300, 0), (37, 16 if name == "sparse" else 4):
        trace = succeed(
            *(sys.executable, "-B", "-c", SCRIPT),
            *(source, chip, description, library, size, offset),
            LD_LIBRARY_PATH=driver,
            MOCK_CUDA_TRACE="1",
            PYTHONPATH=":".join([str(EXAMPLES), *sys.path]),
        ).stderr
        ours, described, linked = (
            [line for line in part.splitlines() if line.startswith("mock: launched")]
            for part in trace.split("next\n")[1:]
        )
        assert ours
        assert described == ours
        assert linked == ours


def test_a_scalar_may_be_the_size_of_a_result(tmp_path):
    (source := tmp_path / "f.mlir").write_text("""
        func.func @f(%n: index, %x: f32) -> tensor<?xf32> {
          %e = tensor.empty(%n) : tensor<?xf32>
          %r = linalg.fill ins(%x : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
          return %r : tensor<?xf32>
        }""")
    done = succeed(tool("tc-compile"), source, "--emit=launches", "-o", "-")
    (function,) = json.loads(done.stdout)["functions"]
    (result,) = (step for step in function["steps"] if step["step"] == "result")
    assert result["sizes"] == [function["arguments"][0]["value"]]


def test_the_example_runs_as_a_program(checkout, tmp_path):
    driver = str(checkout.mock_driver)
    path = tmp_path / "linear.json"
    succeed(tool("tc-compile"), EXAMPLES / "linear.mlir", "--emit=launches", "-o", path)
    assert json.loads(path.read_text())["chip"] == "sm_90a"
    command = sys.executable, EXAMPLES / "own_runtime.py", path
    assert "mock: launched" in succeed(*command, LD_LIBRARY_PATH=driver).stderr
