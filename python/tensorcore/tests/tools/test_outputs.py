"""No output destroys an input, another array, a header, a link or a pipe."""

import json
import os
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

from tensorcore._files import tool
from tensorcore.tests.support.processes import run

DOUBLE = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}"""
X = numpy.array([1, -2, 3.5, 4], "float32")
RESULT = {"gpu": "G", "objective": "time", "schedule": "", "chip": "sm_90a"}
RESULT |= dict.fromkeys(["us", "sm_count", "l2_kib", "clock_mhz", "memory_gbps"], 1)
INDEX = "model/model.safetensors.index.json"
RUN = "tc-run f.mlir --device sim"

# Each command takes the output's path last, and its output contains these bytes.
WRITERS = {
    "tc-opt f.mlir -o": b"arith.addf",
    "tc-compile f.mlir -o": b".entry",
    "tc-compile f.mlir --emit object --header f.h -o": b"ELF",
    "tc-compile f.mlir --emit object -o f.o --header": b"f_launch",
    "tc-cache --tuning-db db export": b'"results"',
    f"{RUN} --input x.npy --output": (2 * X).tobytes(),
}
each_writer = pytest.mark.parametrize("writer", WRITERS)
# Every writer may replace this content, as it starts like a header of ours.
OLD = b"/* Written by tc-compile" + b" " * 100_000


def succeed(line):
    name, *arguments = line.split()
    done = run(tool(name), *arguments)
    assert done.returncode == 0, done.stderr
    return done


def snapshot():
    files = (path for path in Path().rglob("*") if "cache" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}


def refuse(line, cause):
    before, (name, *arguments) = snapshot(), line.split()
    done = run(tool(name), *arguments)
    assert done.returncode == 1
    assert cause in done.stderr
    assert snapshot() == before


def write_results(name, count, candidates):
    results = [
        RESULT | {"problem": str(index), "candidates": candidates}
        for index in range(count)
    ]
    Path(name).write_text(json.dumps({"version": 1, "results": results}))


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSORCORE_CACHE_DIR", str(tmp_path / "cache"))
    Path("f.mlir").write_text(DOUBLE)
    numpy.save("x.npy", X)
    write_results("one.json", 1, 8)
    succeed("tc-cache --tuning-db db import one.json")


def holds_output(writer, data):
    return WRITERS[writer] in data and not data.endswith(b" " * 100)


@each_writer
def test_a_symbolic_link_is_followed(writer):
    Path("far").mkdir()
    Path("link").symlink_to("far/next")
    Path("far/next").symlink_to("absent")
    succeed(f"{writer} link")
    assert Path("link").is_symlink()
    assert {path.name for path in Path("far").iterdir()} == {"absent", "next"}
    assert holds_output(writer, Path("far/absent").read_bytes())


@each_writer
def test_a_hard_link_keeps_both_names(writer):
    Path("out").write_bytes(OLD)
    Path("other").hardlink_to("out")
    succeed(f"{writer} out")
    assert list(Path().glob("out*")) == [Path("out")]
    assert holds_output(writer, Path("other").read_bytes())


@each_writer
def test_a_pipe_gets_the_bytes(writer):
    os.mkfifo("pipe")
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as reader:
        try:
            succeed(f"{writer} pipe")
            assert Path("pipe").is_fifo()
            assert holds_output(writer, reader.communicate()[0])
        finally:
            reader.kill()


@each_writer
def test_a_mode_is_kept(writer):
    succeed(f"{writer} new")
    assert mode("new") == mode("f.mlir")
    Path("out").write_bytes(OLD)
    Path("out").chmod(0o740)
    succeed(f"{writer} out")
    assert mode("out") == 0o740
    assert holds_output(writer, Path("out").read_bytes())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_owner_is_kept():
    Path("out").touch()
    os.chown("out", 1234, 5678)
    succeed("tc-compile f.mlir -o out")
    assert (Path("out").stat().st_uid, Path("out").stat().st_gid) == (1234, 5678)


def run_unprivileged(*arguments):
    """Runs tc-opt without root's right to write any file."""
    drop = ["setpriv", "--bounding-set=-dac_override,-chown,-fowner"]
    return run(*drop * (os.geteuid() == 0), tool("tc-opt"), *arguments)


def test_a_read_only_file_is_refused():
    Path("out").write_text("kept")
    Path("out").chmod(0o444)
    assert "Permission denied" in run_unprivileged("f.mlir", "-o", "out").stderr
    assert Path("out").read_text() == "kept"


def test_a_file_in_a_read_only_folder_is_written():
    Path("shut").mkdir()
    Path("shut/out").write_bytes(OLD)
    Path("shut").chmod(0o555)
    done = run_unprivileged("f.mlir", "-o", "shut/out")
    Path("shut").chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert Path("shut/out").read_text() == succeed("tc-opt f.mlir").stdout


@pytest.mark.parametrize("names", [1, 2])
def test_a_write_that_fails_leaves_the_old_file(names):
    Path("out").write_text("kept")
    if names == 2:
        Path("other").hardlink_to("out")
    before = snapshot()
    # With the signal blocked, going past the limit is an error like a full disk.
    limit = "env", "--block-signal=XFSZ", "prlimit", "--fsize=16"
    done = run(*limit, tool("tc-opt"), "f.mlir", "-o", "out")
    assert "'out': File too large" in done.stderr
    assert snapshot() == before


def test_an_open_descriptor_is_written_where_it_stands():
    with Path("log").open("w") as log:
        print("earlier", file=log, flush=True)
        command = [tool("tc-opt"), "f.mlir", "-o", f"/proc/self/fd/{log.fileno()}"]
        subprocess.run(command, pass_fds=[log.fileno()], check=True)
    assert Path("log").read_text().startswith("earlier\nmodule")


def test_a_loop_of_links_and_a_folder_are_refused():
    Path("loop").symlink_to("loop")
    refuse("tc-compile f.mlir -o loop", "Too many levels of symbolic links")
    refuse("tc-compile f.mlir -o db", "Is a directory")


@pytest.mark.parametrize(
    "line",
    [
        "tc-opt f.mlir -o link.mlir",
        "tc-opt f.mlir --mlir-generate-reproducer f.mlir",
        "tc-opt f.mlir --tensorcore-pipeline=calibration=card.json -o card.json",
        "tc-compile link.mlir -o f.mlir",
        "tc-compile f.mlir --calibration card.json -o card.json",
        "tc-compile f.mlir --calibration card.json --emit object -o card.json",
        "tc-calibrate one.json --calibration card.json -o card.json",
        f"{RUN} --input x.npy --output ./x.npy",
        f"{RUN} --input 0:x.npy --output x.npy",
        f"{RUN} --calibration card.json --output card.json",
    ],
)
def test_an_input_is_never_overwritten(line):
    Path("link.mlir").symlink_to("f.mlir")
    Path("card.json").write_text('{"version": 1, "constants": {}}')
    refuse(line, "would overwrite an input")


def test_standard_input_counts_as_an_input():
    with Path("f.mlir").open() as source:
        done = subprocess.run([tool("tc-opt"), "-o", "f.mlir"], stdin=source)
    assert done.returncode == 1
    assert Path("f.mlir").read_text() == DOUBLE


@pytest.mark.parametrize("flags", ["-o kernel.o", "-o f.o --header kernel.h"])
def test_a_foreign_header_stays(flags):
    Path("kernel.h").write_text("int mine(void);\n")
    refuse(f"tc-compile f.mlir --emit object {flags}", "tc-compile did not write")


def test_an_object_and_its_header_come_together_or_not_at_all():
    refuse("tc-compile f.mlir --emit object -o none/f.o --header f.h", "No such file")


def read_checkpoint(path):
    """Reads with the format's own library, which refuses gaps and overlaps."""
    data = Path(path).read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + length])
    return dict(safetensors.deserialize(data)), header


def test_an_output_joins_a_checkpoint():
    # We read no complex numbers, and three bytes would misalign what follows them.
    others = {"odd": numpy.ones(3, "int8"), "c": X.astype("c8"), "none": X[:0]}
    metadata = {"format": "pt", "note": 'é "\n'}
    save_file({"w": X, "y": numpy.zeros(9), **others}, "m.safetensors", metadata)
    Path("m.safetensors").chmod(0o640)
    before, _ = read_checkpoint("m.safetensors")
    succeed(f"{RUN} --input m.safetensors:w --output m.safetensors:y")
    after, header = read_checkpoint("m.safetensors")
    y = {"dtype": "F32", "shape": [4], "data": (2 * X).tobytes()}
    assert after == before | {"y": y}
    assert header["__metadata__"] == metadata
    assert header["y"]["data_offsets"][0] % 4 == 0
    assert mode("m.safetensors") == 0o640


@pytest.mark.parametrize("read", ["m.safetensors", "m.safetensors:w"])
def test_the_array_that_is_read_stays(read):
    save_file({"w": X}, "m.safetensors")
    Path("link.npy").symlink_to("m.safetensors")
    for output in "./m.safetensors:w", "link.npy":
        refuse(f"{RUN} --input {read} --output {output}", "would overwrite an input")


@pytest.mark.parametrize(
    "damage", [lambda x: x[:-1], lambda x: x + b"more", lambda x: b"not a checkpoint"]
)
def test_a_checkpoint_that_cannot_be_kept_whole_stays(damage):
    Path("m.safetensors").write_bytes(damage(safetensors.numpy.save({"w": X})))
    refuse(f"{RUN} --output m.safetensors:y", "could not be kept")


def test_runs_that_share_a_checkpoint_lose_no_array():
    # Copying this array takes long enough for the runs to overlap.
    save_file({"large": numpy.zeros(1 << 22)}, "m.safetensors")
    names = [f"y{index}" for index in range(6)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(succeed, [f"{RUN} --output m.safetensors:{y}" for y in names]))
    assert set(load_file("m.safetensors")) == {"large", *names}
    assert not list(Path().glob(".*"))


def save_shards(**more):
    """Saves shards as a model hub's cache does, with each name a link to a blob."""
    Path("model").mkdir()
    shards = {"a:0": "one.safetensors", "b": "two.safetensors"}
    save_file({"a:0": X}, "blob0")
    save_file({"b": -X}, "blob1")
    index = {"metadata": {"total_size": 32}, "weight_map": shards | more}
    Path("blob2").write_text(json.dumps(index))
    for number, name in enumerate([*shards.values(), Path(INDEX).name]):
        Path("model", name).symlink_to(f"../blob{number}")


@pytest.mark.parametrize(("name", "factor"), [("a:0", 2), ("b", -2)])
def test_a_sharded_checkpoint_is_read(name, factor):
    save_shards()
    succeed(f"{RUN} --input {INDEX}:{name} --output y.npy")
    numpy.testing.assert_array_equal(numpy.load("y.npy"), factor * X)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "they are a:0, b, gone, moved, outside"),
        (":c", "holds no array 'c'"),
        (":gone", "'model/three.safetensors': No such file"),
        (":moved", "'model/two.safetensors': it holds no array 'moved'"),
        (":outside", "no file within its folder"),
        (f":b --output {INDEX}:y", "an index is only read"),
        (":b --output model/two.safetensors:b", "would overwrite an input"),
        (":b --output blob2", "would overwrite an input"),
    ],
)
def test_a_sharded_checkpoint_s_errors(flags, cause):
    save_shards(gone="three.safetensors", moved="two.safetensors", outside="../blob0")
    refuse(f"{RUN} --input {INDEX}{flags}", cause)


def test_concurrent_imports_keep_the_better_result():
    for candidates in 16, 64:
        write_results(f"{candidates}.json", 20, candidates)
    for attempt in range(5):
        lines = [f"tc-cache --tuning-db db{attempt} import {n}.json" for n in (64, 16)]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(succeed, lines))
        kept = json.loads(succeed(f"tc-cache --tuning-db db{attempt} export").stdout)
        assert [each["candidates"] for each in kept["results"]] == [64] * 20
        assert len(list(Path(f"db{attempt}").iterdir())) == 20


def test_a_better_result_keeps_its_file_s_mode():
    (file,) = Path("db").iterdir()
    file.chmod(0o644)
    write_results("better.json", 1, 9)
    assert "took 1" in succeed("tc-cache --tuning-db db import better.json").stdout
    assert mode(file) == 0o644


def test_an_export_loses_no_result():
    refuse("tc-cache --tuning-db typo export one.json", "no tuning database at 'typo'")
    Path("empty").mkdir()
    refuse("tc-cache --tuning-db empty export one.json", "'empty' has no results")
    (file,) = Path("db").iterdir()
    refuse(f"tc-cache --tuning-db db export {file}", "would overwrite an input")
    Path("db", "0" * 64 + ".json").write_text("{")
    refuse("tc-cache --tuning-db db export one.json", "cannot be read in full")


def test_clearing_deletes_only_what_we_wrote():
    succeed(f"tc-cache --tuning-db db export {'c' * 64}.json")
    Path("cache/kernels").mkdir(parents=True)
    Path("cache/kernels").chmod(0o755)
    for folder in "db", "cache/kernels":
        for suffix in "", ".json", ".cubin", ".json.backup":
            Path(folder, "a" * 64 + suffix).write_text("b" * 64 + "  a checksum")
    Path("c" * 64 + ".json").rename(Path("db", "c" * 64 + ".json"))
    succeed("tc-compile f.mlir")
    counts = [len(list(Path(each).iterdir())) for each in ("db", "cache/kernels")]
    assert counts == [6, 5]
    succeed("tc-cache --tuning-db db clear --tuning")
    names = [path.name[:64] for path in Path().glob("[dc]*/**/*") if path.is_file()]
    assert sorted(names) == ["a" * 64] * 8 + ["c" * 64]
    assert mode("cache/kernels") == 0o755
