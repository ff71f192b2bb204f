"""The examples that bring their own runtime or link an object, on a GPU."""

import sys

import tensorcore
from tensorcore._files import PACKAGE, tool
from tensorcore.tests.support.gpu import MARKS
from tensorcore.tests.support.processes import run

pytestmark = MARKS


def output(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_launch_description_needs_only_the_driver(tmp_path):
    path = tmp_path / "linear.json"
    output(
        tool("tc-compile"), tensorcore.example("linear"), "--emit=launches", "-o", path
    )
    said = output(sys.executable, PACKAGE / "examples" / "own_runtime.py", path)
    assert said == "the first element is 4096.0\n"


def test_a_c_program_links_an_object(tmp_path):
    folder, library = PACKAGE / "examples" / "embedding", PACKAGE / "lib"
    flags = "--chip=sm_80,sm_90a", "--emit=object", "-o", tmp_path / "scaled.o"
    output(tool("tc-compile"), folder / "scaled.mlir", *flags)
    output(
        *("cc", folder / "ahead.c", tmp_path / "scaled.o", "-o", tmp_path / "ahead"),
        *(f"-I{tmp_path}", f"-I{PACKAGE}/include", f"-Wl,-rpath,{library}"),
        *(f"-L{library}", "-lTensorCoreRuntime", "-l:libcuda.so.1"),
    )
    assert output(tmp_path / "ahead") == "the last element is 32\n"
