"""tc-run on a GPU."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy
import pytest

import tensorcore
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support import drop_tile
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.gpu import MARKS
from tensorcore.tests.support.processes import tc_run

pytestmark = MARKS


def write_gemm(directory, m, n, k, dtype, result, schedule=""):
    matrices = Matrix(m, k, dtype), Matrix(n, k, dtype), Matrix(m, n, result)
    path = directory / "gemm.mlir"
    path.write_text(gemm_source(*matrices, "NT", schedule))
    return path


def test_the_example_passes_its_check_and_is_timed():
    done = tc_run(tensorcore.example("linear"), "--check", "--bench", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["entry"], report["chip"]) == ("linear", "sm_90a")
    assert report["check"]["passed"]
    assert 0 < report["check"]["checked"] <= report["check"]["elements"] == 512 * 6144
    bench = report["bench"]
    operations = 2 * 512 * 6144 * 4096
    assert bench["tflops"] == pytest.approx(operations / bench["us"] / 1e6, rel=0.01)


def test_the_driver_assembles_where_there_is_no_ptxas(tmp_path):
    example, nowhere = tensorcore.example("linear"), str(tmp_path)
    done = tc_run(example, "--check", "--json", PATH=nowhere, CUDA_HOME=nowhere)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert "driver" in report["assembler"]
    assert report["check"]["passed"]


@pytest.mark.parametrize(
    ("dtype", "result", "file_type", "order", "written"),
    [
        ("f16", "f16", "<f2", "C", "float16"),
        ("f16", "f32", ">f2", "F", "float32"),
        ("bf16", "bf16", "<f4", "C", "float32"),
        ("bf16", "f32", ">f8", "F", "float32"),
    ],
)
def test_npy_in_and_out(tmp_path, dtype, result, file_type, order, written):
    # No sum exceeds 24 * 9, which bf16 still holds exactly.
    m, n, k = 37, 50, 24
    a, b = integers((m, k), 1), integers((n, k), 2)
    numpy.save(tmp_path / "a.npy", a.astype(file_type, order=order))
    numpy.save(tmp_path / "b.npy", b.astype(file_type, order=order))
    done = tc_run(
        write_gemm(tmp_path, m, n, k, dtype, result),
        *("--input", tmp_path / "a.npy", "--input", tmp_path / "b.npy"),
        *("--output", tmp_path / "c.npy"),
    )
    assert done.returncode == 0, done.stderr
    c = numpy.load(tmp_path / "c.npy")
    assert c.dtype == written
    numpy.testing.assert_array_equal(c, a @ b.T)


def test_out_of_device_memory(tmp_path):
    # The result takes 512 GiB.
    source = write_gemm(tmp_path, 2**19, 2**18, 8, "f16", "f32")
    done = tc_run(source, "--output", tmp_path / "c.npy")
    assert done.returncode == 1
    assert "no device memory" in done.stderr
    assert list(tmp_path.iterdir()) == [source]


# No load is at K = 65536, so that run shows that the edit alone does no harm.
@pytest.mark.parametrize(("dropped", "passes"), [(4096, False), (65536, True)])
def test_the_check_sees_one_dropped_k_tile(tmp_path, dropped, passes):
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    ptxas = shutil.which("ptxas") or shutil.which("ptxas", path=toolkit)
    if not ptxas:
        pytest.skip("there is no ptxas")
    wrapper = tmp_path / "ptxas"
    command = shlex.join([sys.executable, drop_tile.__file__, ptxas, str(dropped)])
    wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    wrapper.chmod(0o755)
    # There are fewer tiles than SMs, so block 0 computes exactly one.
    schedule = "tile = [128, 128, 64], cluster = [1, 1], split_k = 1, stream_k = 0"
    source = write_gemm(tmp_path, 512, 512, 65536, "bf16", "bf16", schedule)

    done = tc_run(source, "--check", "--json", TENSORCORE_PTXAS=str(wrapper))
    assert done.returncode == (0 if passes else 1), done.stderr
    assert done.stdout, done.stderr
    assert json.loads(done.stdout)["check"]["passed"] is passes
