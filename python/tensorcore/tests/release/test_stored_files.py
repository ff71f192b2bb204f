"""Files that users stored with release 0.1.0 still load, and still apply."""

import json
import platform
import re
import shutil
import sys
from pathlib import Path

import numpy
import pytest
from safetensors.numpy import load_file

import tensorcore
from tensorcore._files import PACKAGE, tool
from tensorcore.tests.support.processes import run

STORED = Path(__file__).with_name("release-0.1.0")
RUNTIME = PACKAGE / "lib" / "libTensorCoreRuntime.so"
H100, A10 = "NVIDIA H100 80GB HBM3", "NVIDIA A10"
SCHEDULE = re.compile(r"#tensorcore\.schedule<[^>]*>")

links_objects = pytest.mark.skipif(
    platform.machine() != "x86_64",
    reason="the stored objects are for x86-64",
)


def succeed(*command, **environment):
    done = run(*command, **environment)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "warning" not in done.stderr, done.stderr[-3000:]
    return done


def schedules_after(step, source, options=""):
    done = succeed(
        *(tool("tc-opt"), source, f"--tensorcore-pipeline={options}"),
        *(f"--mlir-print-ir-after=tensorcore-{step}", "--mlir-print-local-scope"),
    )
    return SCHEDULE.findall(done.stderr)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    succeed(tool("tc-cache"), "import", STORED / "tuned.json", "--tuning-db", folder)
    return folder


def test_an_export_comes_back_whole(database):
    exported = succeed(tool("tc-cache"), "export", "--tuning-db", database).stdout
    assert exported == (STORED / "tuned.json").read_text()


@pytest.mark.parametrize(
    ("name", "gpu", "count"),
    [
        ("mlp", H100, 11),
        ("conv", H100, 7),
        ("attention", H100, 1),
        ("int4", H100, 4),
        ("torch-transformer", H100, 5),
        ("products", A10, 8),
    ],
)
def test_every_op_and_variant_finds_its_result(name, gpu, count, database):
    flags = "--tuning-db", database, "--gpu", gpu, "--explain"
    done = succeed(tool("tc-compile"), STORED / f"{name}.mlir", *flags)
    assert done.stderr.count(f"for time: 10.0 us on the {gpu}") == count


def test_a_raised_attention_with_a_mask_finds_its_result(tmp_path):
    succeed(tool("tc-cache"), "import", STORED / "masked.json", "--tuning-db", tmp_path)
    flags = "--tuning-db", tmp_path, "--gpu", H100, "--explain"
    done = succeed(tool("tc-compile"), STORED / "masked.mlir", *flags)
    assert f"for time: 10.0 us on the {H100}" in done.stderr


def test_a_result_in_a_database_is_pinned():
    (file,) = (STORED / "tuning").iterdir()
    (result,) = json.loads(file.read_text())["results"]
    source, options = STORED / "attention.mlir", f"gpu='{H100}' tuning-db={file.parent}"
    assert schedules_after("select-tiles", source, options) == [result["schedule"]]
    assert schedules_after("select-tiles", source) != [result["schedule"]]


def test_a_calibration_steers_the_choice():
    command = tool("tc-compile"), STORED / "gemm.mlir", "--explain"
    assert "multicast" in succeed(*command).stderr
    calibrated = succeed(*command, "--calibration", STORED / "calibration.json")
    assert "clusters of 1x1 blocks" in calibrated.stderr


@pytest.mark.parametrize("name", ["attention-generic.mlir", "attention.mlirbc"])
def test_an_op_that_has_since_gained_operands_loads(name):
    stored, source = (
        succeed(tool("tc-opt"), STORED / each, "--mlir-print-op-generic").stdout
        for each in (name, "attention.mlir")
    )
    assert '"tensorcore.attention"' in stored
    assert stored == source


def test_pinned_schedules_are_kept():
    source = STORED / "pinned.mlir"
    pinned = SCHEDULE.findall(source.read_text())
    assert len(pinned) == 3
    # The stored schedules leave the reducer open, which changes no result.
    chosen = schedules_after("select-layouts", source)
    assert [re.sub(r"reducer = \w+, ", "", each) for each in chosen] == pinned


@pytest.mark.parametrize("entry", ["gemm", "conv", "attention"])
def test_pinned_schedules_run(entry):
    flags = "--entry", entry, "--device", "sim", "--check"
    done = succeed(tool("tc-run"), STORED / "pinned.mlir", *flags)
    assert "check passed" in done.stdout


def compile_stored(name, entry, chip):
    source = (STORED / f"{name}.mlir").read_text()
    return tensorcore.compile(source, entry=entry, chip=chip, device="sim")


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_packed_int4_weights(chip):
    codes = load_file(STORED / "unpacked.safetensors")["codes"]
    words = load_file(STORED / "int4.safetensors")["words"]
    draw = numpy.random.default_rng(0)
    x = draw.integers(-1, 2, (5, 256)).astype("float16")
    scales = draw.choice([0.5, 1], (32, 2)).astype("float16")
    zeros = draw.integers(6, 10, (32, 2)).astype("float16")
    weights = (codes - zeros.repeat(128, 1)) * scales.repeat(128, 1).astype("float64")
    found = compile_stored("int4", "linear", chip)(x, words, scales, zeros)
    numpy.testing.assert_array_equal(found, x @ weights.T)


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_compressed_sparse_weights(chip):
    dense = load_file(STORED / "unpacked.safetensors")["dense"].astype("float64")
    packed = load_file(STORED / "sparse.safetensors")
    x = numpy.random.default_rng(0).integers(-4, 5, (24, 128)).astype("float16")
    # Each group of four holds the magnitudes 1 to 4.
    pruned = numpy.where(abs(dense) > 2, dense, 0)
    layer = compile_stored("sparse", "layer", chip)
    found = layer(x, packed["values"], packed["positions"])
    numpy.testing.assert_array_equal(found, x @ pruned.T)


def link(folder, source, stored):
    (folder / "main.c").write_text(source)
    flags = f"-I{PACKAGE / 'include'}", f"-Wl,-rpath,{RUNTIME.parent}"
    program = folder / "main"
    succeed("cc", folder / "main.c", STORED / stored, RUNTIME, *flags, "-o", program)
    return program


@pytest.fixture
def on_mock(checkout):
    settings = {"LD_LIBRARY_PATH": str(checkout.mock_driver), "MOCK_CUDA_TRACE": "1"}
    settings["TENSORCORE_LOG"] = "error"

    def call(*command, **environment):
        return succeed(*command, **environment | settings).stderr.splitlines()

    return call


LAUNCH_LAYER = """
#include "layer.h"
#include <stdlib.h>

int main(int argc, char **argv) {
  int64_t rows = atoi(argv[1]), offset = atoi(argv[2]);
  TcFunction *layer;
  return tcFunctionLoad(&layer_object, &layer) ||
         layer_launch(layer, 0, NULL, (void *)((1L << 36) + offset), rows,
                      (void *)(2L << 36), 0.5f, (void *)(3L << 36), rows);
}
"""

DESCRIBED_LAYER = """
import json, sys, own_runtime
rows, offset = map(int, sys.argv[2:])
x, w, y = ((1 << 36) + offset, [rows, 64], []), (2 << 36, [8, 64], []), 3 << 36
own_runtime.Function(json.load(open(sys.argv[1])))(x, w, 0x3F000000, (y, [rows, 8], []))
"""


@links_objects
def test_an_object_and_a_description_launch_alike(on_mock, tmp_path):
    shutil.copy(STORED / "layer.header", tmp_path / "layer.h")
    program = link(tmp_path, LAUNCH_LAYER, "layer.o")
    described = sys.executable, "-B", "-c", DESCRIBED_LAYER, STORED / "layer.json"
    examples = str(PACKAGE / "examples")
    # A misaligned array is repacked first.
    for rows, offset, count in (64, 0, 1), (7, 2, 2):
        linked, expected = (
            [line for line in trace if line.startswith("mock: launched")]
            for trace in (
                on_mock(program, rows, offset),
                on_mock(*described, rows, offset, PYTHONPATH=examples),
            )
        )
        assert len(linked) == count
        assert linked == expected


LAUNCH_PRODUCT = """
#include <tensorcore-c/Runtime.h>

extern const TcObject ENTRY_object;

int main(void) {
  TcFunction *function;
  if (tcFunctionLoad(&ENTRY_object, &function))
    return 1;
  TcArray arrays[3];
  for (long i = 0; i < 3; ++i) {
    arrays[i] = *tcFunctionGetArgument(function, i);
    arrays[i].data = (void *)((i + 1) << 36);
  }
  return tcFunctionLaunch(function, arrays, 3, NULL) != NULL;
}
"""


@links_objects
@pytest.mark.parametrize(
    ("entry", "capability", "kib", "chip"),
    [
        ("large", 80, 163, "sm_80"),
        ("large", 86, 99, "sm_75"),
        ("small", 86, 99, "sm_80"),
    ],
)
def test_an_object_gives_the_newest_code_that_fits(
    on_mock, entry, capability, kib, chip, tmp_path
):
    program = link(tmp_path, LAUNCH_PRODUCT.replace("ENTRY", entry), "chips.o")
    gpu = {"MOCK_CUDA_CAPABILITY": str(capability), "MOCK_CUDA_SHARED_KIB": str(kib)}
    assert f"mock: loaded PTX with .target {chip}" in on_mock(program, **gpu)


def test_a_header_of_the_release_is_replaced(tmp_path):
    shutil.copy(STORED / "layer.header", tmp_path / "f.h")
    flags = "--entry", "small", "--emit", "object", "-o", tmp_path / "f.o"
    succeed(tool("tc-compile"), STORED / "chips.mlir", *flags)
    assert "small_launch" in (tmp_path / "f.h").read_text()
