"""The tool that compares two builds, on builds that wrap the package's own tools."""

import json
import re
import sys
from pathlib import Path

import pytest

import tensorcore
from tensorcore._files import tool
from tensorcore.tests.support.processes import run


def make_build(folder, edit=""):
    """Makes a build whose tc-compile output goes through the sed script `edit`."""
    for name in ("bin", "lib"):
        (folder / name).mkdir(parents=True)
    (folder / "lib/libTensorCore.so").write_text(edit)
    (folder / "bin/tc-calibrate").symlink_to(tool("tc-calibrate"))
    (compiler := folder / "bin/tc-compile").write_text(
        f"#!/bin/bash\nset -o pipefail\n'{tool('tc-compile')}' \"$@\" | sed '{edit}'\n"
    )
    compiler.chmod(0o755)
    return folder


@pytest.fixture
def compare(checkout, tmp_path):
    script = checkout.path("tools/corpus/compare.py")
    corpus = {
        f"{kind}/{name}.{chip}": {
            "source": tensorcore.example(name).read_text(),
            "options": {"chip": chip},
        }
        for kind, name, chip in [
            ("gemm", "linear", "sm_90a"),
            ("refused", "pinned", "sm_80"),
        ]
    }
    (tmp_path / "sources.json").write_text(json.dumps(corpus))
    old = make_build(tmp_path / "old")
    return lambda *more: run(sys.executable, script, old, *more, "--work", tmp_path)


def counts(done, kind):
    return re.search(rf"^{kind} +(.*)", done.stdout, re.MULTILINE)[1].split()


def test_equal_builds_pass_and_are_recorded_once(compare, tmp_path):
    new = make_build(tmp_path / "new", "s/matches nothing//")
    done = compare(new)
    assert done.returncode == 0, done.stdout + done.stderr
    assert counts(done, "gemm") == ["1", "1/0", "1/0", "1/0", "1/0", "1/0"]
    assert counts(done, "refused") == ["1", "0/0", "0/0", "1/0", "0/0", "0/0"]
    assert done.stdout.count("compiling 2 programs") == 2
    assert "compiling" not in compare(new).stdout


def test_a_planted_difference_is_found(compare, tmp_path):
    new = make_build(tmp_path / "new", "s/wgmma.wait_group/wgmma.planted/")
    done = compare(new)
    assert done.returncode == 1, done.stdout + done.stderr
    assert counts(done, "total") == ["2", "0/1", "1/0", "2/0", "1/0", "1/0"]
    assert "gemm/linear.sm_90a: ptx differs" in done.stdout
    paths = re.search(r"diff -uN (\S+) (\S+)", done.stdout).groups()
    assert ["planted" in Path(path).read_text() for path in paths] == [False, True]
    assert compare(new, "--ignore", "ptx").returncode == 0
    assert compare(new, "--only", "sm_80").returncode == 0


def test_a_crash_is_an_error_and_not_an_output(compare, tmp_path):
    new = make_build(tmp_path / "new", "q70")
    done = compare(new, "--only", "gemm")
    assert done.returncode == 2
    assert "ended with status" in done.stderr


def test_a_pattern_that_matches_nothing_is_an_error(compare, tmp_path):
    done = compare(tmp_path / "old", "--only", "absent")
    assert done.returncode == 2
    assert "no program's name matches 'absent'" in done.stderr
