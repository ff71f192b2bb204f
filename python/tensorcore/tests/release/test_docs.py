"""The commands and the Python examples of the README and the manual."""

import logging
import os
import re
import shutil
import sys
from pathlib import Path

import ml_dtypes
import numpy
import pytest

import tensorcore
from tensorcore._files import PACKAGE
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support.checkout import CHECKOUT
from tensorcore.tests.support.generators.sweeps import sweep_line
from tensorcore.tests.support.processes import run

# The Python on these pages stands alone. On other pages it is a fragment.
PYTHON_PAGES = [
    f"docs/guides/{name}.md" for name in ("python", "layers", "pytorch", "front-ends")
]

# Commands that build the project or start its tests cannot run inside a test. `.ci/run`
# and test/Embedding cover them.
ELSEWHERE = r"tools/dev|cmake|pip|pytest|compute-sanitizer|cc "
# With no GPU, these commands must accept their arguments and then say what they lack.
NEEDS_GPU = r"tc-bench|bench\.(?!scaling)|--(bench|profile|trace|tune)\b"

DYNAMIC = """!rows = memref<?x?xf16, strided<[?, 1], offset: ?>>
func.func @gram(%a: !rows, %c: memref<?x?xf32>) {
  tensorcore.gemm {transpose_b} ins(%a, %a : !rows, !rows) outs(%c : memref<?x?xf32>)
  return
}"""


def find_blocks(language, takes):
    """Yields the code blocks on each page whose path `takes` accepts."""
    root = CHECKOUT.root
    for page in [*root.glob("README.md"), *sorted(root.glob("docs/**/*.md"))]:
        if takes(str(page.relative_to(root))):
            pattern = rf"^```{language}\n(.*?)^```"
            found = re.findall(pattern, page.read_text(), re.S | re.M)
            for number, code in enumerate(found):
                yield pytest.param(code, id=f"{page.name}-{number}")


def blocks(language, takes=lambda page: True):
    found = list(find_blocks(language, takes)) if CHECKOUT.root else []
    # With no blocks, one test remains, for the `code` fixture to skip or fail.
    return pytest.mark.parametrize("code", found or [None], indirect=True)


@pytest.fixture
def code(checkout, request):
    for page in PYTHON_PAGES:
        checkout.path(page)
    assert request.param, "the manual has no such block"
    return request.param


@blocks("python", lambda page: page in PYTHON_PAGES)
def test_an_example_s_assertions_hold(code):
    assert "assert" in code
    for module in re.findall(r"^\w+ (torch|jax|torch_mlir|iree|onnx)\b", code, re.M):
        pytest.importorskip(module)
    exec(code, {})


@blocks("python", lambda page: page not in PYTHON_PAGES)
def test_a_fragment_runs(code):
    # Fragments take these names from the text around them.
    given = {"tensorcore": tensorcore, "logging": logging}
    given["source"] = tensorcore.example("mlp").read_text()
    given["x"] = numpy.ones((512, 4096), ml_dtypes.bfloat16)
    given["w"] = numpy.ones((6144, 4096), ml_dtypes.bfloat16)
    try:
        if "tune=True" in code and not tensorcore.devices():
            with pytest.raises(tensorcore.Error, match="GPU"):
                exec(code, given)
        else:
            exec(code, given)
    finally:
        tensorcore.set_log("off")
    if "y = linear(x, w)" in code:
        assert (given["y"] == 4096).all()


@pytest.fixture
def folder(checkout, tmp_path):
    """Makes a folder with the checkout's files, and the reader's that commands name."""
    for name in ("docs", "build"):
        (tmp_path / name).symlink_to(checkout.path(name))
    shutil.copy(checkout.path("docs/examples/embedding/scaled.mlir"), tmp_path)
    shutil.copy(tensorcore.example("mlp"), tmp_path / "model.mlir")
    shutil.copy(PACKAGE / "bench/workloads.jsonl", tmp_path / "mine.jsonl")
    matrices = [Matrix(16, 64, "f16"), Matrix(32, 64, "f16"), Matrix(16, 32, "f16")]
    (tmp_path / "linear.mlir").write_text(gemm_source(*matrices, "NT"))
    numpy.save(tmp_path / "x.npy", numpy.ones((16, 64), "float16"))
    numpy.save(tmp_path / "w.npy", numpy.ones((32, 64), "float16"))
    (tmp_path / "dynamic.mlir").write_text(DYNAMIC)
    (tmp_path / "fit.jsonl").write_text(sweep_line())
    (tmp_path / "cache" / "tuning").mkdir(parents=True)
    return tmp_path


@blocks("sh")
def test_the_commands_run(code, folder):
    path = [Path(sys.executable).parent, "/usr/lib/llvm-22/bin", os.environ["PATH"]]
    environment = {"PATH": os.pathsep.join(map(str, path)), "CUDA_VISIBLE_DEVICES": ""}
    environment["TENSORCORE_CACHE_DIR"] = str(folder / "cache")
    commands = code.replace("\\\n", "").splitlines()
    commands = [line for line in commands if not re.match(ELSEWHERE, line)]
    if not commands:
        pytest.skip("it builds the project, or starts the tests")
    for command in commands:
        done = run("sh", "-c", f'cd "$0" && {command}', folder, **environment)
        if re.search(NEEDS_GPU, command):
            assert done.returncode == 1, command
            assert re.search(r"error: .*\b(GPU|CUDA)\b", done.stderr), done.stderr
        else:
            assert done.returncode == 0, f"{command}\n{done.stderr}"
