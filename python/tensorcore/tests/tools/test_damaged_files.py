"""The tools read or refuse each kind of file after random damage, and never crash."""

import io
import json
import random
import struct

import numpy
import pytest
import safetensors.numpy

from tensorcore._files import tool
from tensorcore._testing.sources import gemm_source
from tensorcore.tests.support.checkout import CHECKOUT
from tensorcore.tests.support.damage import COUNT, damage
from tensorcore.tests.support.generators.sweeps import MATRICES, sweep_line
from tensorcore.tests.support.processes import run

# The function takes its sizes from the input file.
COPY = """func.func @f(%a: memref<?x?xf16>, %b: memref<?x?xf16>) {
  linalg.copy ins(%a : memref<?x?xf16>) outs(%b : memref<?x?xf16>)
  return
}"""
ARRAY = numpy.arange(6, dtype="float32").reshape(2, 3)


def with_header(data, start, length_format, change):
    """Returns `data` with its header changed, and the length field updated to match."""
    (length,) = struct.unpack_from(length_format, data, start)
    at = start + struct.calcsize(length_format)
    header = change(data[at : at + length])
    length_bytes = struct.pack(length_format, len(header))
    return data[:start] + length_bytes + header + data[at + length :]


def run_copy(folder, name, data):
    (folder / "f.mlir").write_text(COPY)
    (folder / name).write_bytes(data)
    flags = ["--input", folder / name, "--output", folder / f"out-{name}"]
    return run(tool("tc-run"), folder / "f.mlir", "--device", "sim", *flags)


def npy(folder, change):
    numpy.lib.format.write_array(saved := io.BytesIO(), ARRAY, (2, 0))
    return run_copy(folder, "a.npy", with_header(saved.getvalue(), 8, "<I", change))


def safetensors_file(folder, change):
    saved = safetensors.numpy.save({"a": ARRAY})
    return run_copy(folder, "a.safetensors", with_header(saved, 0, "<Q", change))


def safetensors_index(folder, change):
    safetensors.numpy.save_file({"a": ARRAY}, folder / "shard.safetensors")
    index = {"metadata": {"total_size": 24}, "weight_map": {"a": "shard.safetensors"}}
    (path := folder / "a.safetensors.index.json").write_bytes(
        change(json.dumps(index).encode())
    )
    (folder / "f.mlir").write_text(COPY)
    return run(tool("tc-run"), folder / "f.mlir", "--device", "sim", "--input", path)


def checkpoint_to_join(folder, change):
    saved = safetensors.numpy.save({"a": ARRAY, "b": ARRAY}, {"format": "pt"})
    old = with_header(saved, 0, "<Q", change)
    (path := folder / "a.safetensors").write_bytes(old)
    (folder / "f.mlir").write_text(COPY)
    flags = ["--device", "sim", "--shape", "0:2x3", "--output", f"{path}:y"]
    done = run(tool("tc-run"), folder / "f.mlir", *flags)
    new = path.read_bytes()
    assert new == old if done.returncode else new.count(ARRAY.tobytes()) == 2
    return done


def compile_gemm(folder, *flags, **environment):
    (folder / "f.mlir").write_text(gemm_source(*MATRICES, "NT"))
    flags = ["--explain", "-o", folder / "f.ptx", *flags]
    return run(tool("tc-compile"), folder / "f.mlir", *flags, **environment)


def tuning_results(folder, change):
    lit_test = CHECKOUT.path("test/tools/tc-cache/tuning.test")
    stored = lit_test.read_bytes().partition(b"#--- version-1.json\n")[2]
    (path := folder / "tuned.json").write_bytes(change(stored))
    cache = {"TENSORCORE_CACHE_DIR": str(folder)}
    done = run(tool("tc-cache"), "import", path, **cache)
    return done if done.returncode else compile_gemm(folder, **cache)


def calibration(folder, change):
    text = json.dumps({"constants": {"clockShare": 0.8}, "version": 1})
    (path := folder / "card.json").write_bytes(change(text.encode()))
    return compile_gemm(folder, "--calibration", path)


def sweep(folder, change):
    (path := folder / "sweep.jsonl").write_bytes(change(sweep_line().encode()))
    return run(tool("tc-calibrate"), path, "-o", folder / "card.json")


ARRAY_READERS = [npy, safetensors_file, safetensors_index, checkpoint_to_join]
each_reader = pytest.mark.parametrize(
    "read", [*ARRAY_READERS, tuning_results, calibration, sweep]
)


def require_result_or_error(done):
    assert done.returncode == ("error: " in done.stderr), done.stderr[:2000]


@each_reader
def test_the_whole_file_is_read(read, tmp_path):
    done = read(tmp_path, lambda text: text)
    assert done.returncode == 0, done.stderr
    assert ("31.5 us on" in done.stdout) == (read is tuning_results)


@each_reader
def test_deep_nesting_is_refused(read, tmp_path):
    done = read(tmp_path, lambda text: b'{"a": ' + b"[" * 200_000)
    assert done.returncode == 1, done.stderr[:2000]


@pytest.mark.parametrize("seed", range(COUNT))
@each_reader
def test_a_damaged_file_is_read_or_refused(read, seed, tmp_path):
    draw = random.Random(f"{read.__name__} {seed}")
    require_result_or_error(read(tmp_path, lambda text: damage(text, draw)))
