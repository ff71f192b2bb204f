"""The wheel in dist/, as a user gets it."""

import json
import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def wheel(checkout):
    wheels = checkout.glob("dist/tensorcore-*.whl")
    assert len(wheels) == 1, "dist holds several wheels; run `tools/dev wheel`"
    return wheels[0]


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    """Makes a virtual environment that holds the wheel and nothing else."""
    prefix = tmp_path_factory.mktemp("venv")
    venv.create(prefix)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)
    return prefix


def run(prefix, program, *arguments):
    """Runs with an empty environment, so that no ptxas or LLVM is on the path."""
    return subprocess.run(
        [prefix / "bin" / program, *arguments],
        cwd=prefix,
        env={"PATH": str(prefix / "bin"), "HOME": str(prefix)},
        capture_output=True,
        text=True,
    )


def test_one_small_wheel_serves_every_python(wheel):
    assert re.search(r"-cp311-abi3-manylinux_\w+\.whl$", wheel.name)
    assert wheel.stat().st_size <= 30_000_000


def test_it_loads_on_ubuntu_22_04_and_rhel_9(wheel):
    command = [sys.executable, "-m", "auditwheel", "show", "--json", wheel]
    audit = json.loads(subprocess.check_output(command))
    # The policy covers the symbols of glibc and of libstdc++, and other libraries.
    needed = re.fullmatch(r"manylinux_2_(\d+)_\w+", audit["overall_tag"])
    claimed = re.search(r"-manylinux_2_(\d+)_\w+\.whl$", wheel.name)
    assert int(needed[1]) <= int(claimed[1]) <= 34


def test_one_version_is_given_everywhere(wheel, prefix):
    version = wheel.name.split("-")[1]
    script = "import tensorcore; print(tensorcore.__version__)"
    assert run(prefix, "python", "-c", script).stdout == f"{version}\n"
    assert run(prefix, "tc-run", "--version").stdout == f"tensorcore {version}\n"


def test_contents(checkout, wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    expected = ["py.typed", "lib/libTensorCore.so", "bench/workloads.jsonl"]
    expected += ["bin/tc-opt", "bin/tc-compile", "bin/tc-run", "bin/tc-calibrate"]
    expected += ["lib/libTensorCoreRuntime.so", "include/tensorcore-c/Runtime.h"]
    expected += ["_native.abi3.so", "_native.pyi", "tests/kernels/gemm/test_gated.py"]
    expected += ["tests/release/release-0.1.0/layer.o"]
    expected += [f"examples/{p.name}" for p in checkout.glob("docs/examples/*.mlir")]
    assert {f"tensorcore/{name}" for name in expected} <= names
    assert all(re.match(r"tensorcore(/|-.*\.dist-info/)", name) for name in names)
    assert not [name for name in names if name.endswith((".pyc", ".a"))]


def test_nothing_links_to_llvm_or_cuda(prefix):
    (package,) = prefix.glob("lib/python*/site-packages/tensorcore")
    for binary in [*package.rglob("*.so"), *package.glob("bin/*")]:
        listing = subprocess.check_output(["ldd", binary], text=True)
        assert not re.search("libLLVM|libMLIR|libcuda|libpython|not found", listing), (
            listing
        )


def test_the_tools_run_on_the_packaged_example(prefix):
    script = "import tensorcore; print(tensorcore.example('linear'))"
    example = run(prefix, "python", "-c", script).stdout.strip()
    assert Path(example).is_relative_to(prefix)
    for command, expected in [
        (["tc-opt", example], "tensorcore.gemm"),
        (["tc-compile", example, "--emit", "ptx", "-o", "-"], "wgmma.mma_async"),
        (["tc-run", "--help"], "--check"),
        (["tc-lsp-server", "--help"], "Language Server"),
        (["tc-bench", "--help"], "--log"),
    ]:
        done = run(prefix, *command)
        assert done.returncode == 0, done.stderr
        assert expected in done.stdout


def test_a_tool_s_failure_reaches_the_caller(prefix):
    done = run(prefix, "tc-compile", "absent.mlir", "--emit", "ptx", "-o", "out.ptx")
    assert done.returncode == 1
    assert "absent.mlir" in done.stderr
    assert not (prefix / "out.ptx").exists()
