"""`tensorcore.compile`, which needs no GPU."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.generators import fusions

LINEAR = tensorcore.example("linear").read_text()


@pytest.fixture(scope="module")
def linear():
    return tensorcore.compile(LINEAR, chip="sm_90a")


def test_the_example_becomes_a_wgmma_kernel(linear):
    assert ".target sm_90a" in linear.ptx
    assert "wgmma.mma_async" in linear.ptx
    assert "wgmma" in linear.explanation


def test_a_byte_order_mark_and_crlf_change_nothing(linear):
    text = "\ufeff" + LINEAR.replace("\n", "\r\n")
    assert tensorcore.compile(text, chip="sm_90a").ptx == linear.ptx


def test_threads_compile_the_same_kernel(linear):
    with ThreadPoolExecutor(4) as pool:
        futures = [
            pool.submit(tensorcore.compile, LINEAR, chip="sm_90a") for _ in range(4)
        ]
    assert {future.result().ptx for future in futures} == {linear.ptx}


def test_options_are_spelled_with_underscores(linear):
    few = tensorcore.compile(LINEAR, chip="sm_90a", sm_count=8, precision=None)
    assert few.explanation != linear.explanation


def test_entry_picks_one_of_several_functions():
    both = LINEAR + LINEAR.replace("@linear", "@other").replace("bf16", "f16")
    assert "bf16" in tensorcore.compile(both, entry="linear").ptx
    assert "bf16" not in tensorcore.compile(both, entry="other").ptx
    with pytest.raises(tensorcore.Error, match="entry"):
        tensorcore.compile(both)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\nfunc.func @f(", {}, r":2:\d+: error"),
        (LINEAR.replace("6144x4096", "6144x2048"), {}, r"error: .*2048"),
        (LINEAR, {"chip": "sm_1"}, "sm_1"),
        (LINEAR, {"precision": "sloppy"}, "sloppy"),
        (LINEAR, {"color": "red"}, "color"),
        (LINEAR, {"entry": "absent"}, "absent"),
        ("", {}, "function"),
    ],
    ids=["syntax", "shapes", "chip", "value", "option", "entry", "empty"],
)
def test_errors_name_their_cause(text, options, message):
    with pytest.raises(tensorcore.Error, match=message):
        tensorcore.compile(text, **options)


def test_a_path_is_not_mlir():
    with pytest.raises(TypeError, match="MLIR text"):
        tensorcore.compile(tensorcore.example("linear"))


def test_an_unknown_example_lists_the_known():
    with pytest.raises(tensorcore.Error, match=r"'absent'.*linear"):
        tensorcore.example("absent")


def test_a_function_is_not_copied(linear):
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(linear)


def test_no_array_library_is_imported():
    script = """import sys, tensorcore
tensorcore.compile(tensorcore.example("linear").read_text())
print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "tensorcore" in modules
    assert not {"cupy", "jax", "numpy", "torch"} & set(modules)


def test_constant_codes_are_reordered_when_compiling():
    call = dict(fusions.prologues())["conv-constant"]
    said = tensorcore.compile(call.source, chip=call.chip).explanation
    assert "packed when compiling" in said
    assert "transposing" not in said


def test_splats_of_one_value_and_two_sizes_stay_apart():
    function = tensorcore.compile("""
      func.func @f() -> (tensor<4xf32>, tensor<4096xf32>) {
        %small = arith.constant dense<3.0> : tensor<4xf32>
        %large = arith.constant dense<3.0> : tensor<4096xf32>
        return %small, %large : tensor<4xf32>, tensor<4096xf32>
      }""")
    results = numpy.zeros(4, "float32"), numpy.zeros(4096, "float32")
    function(out=results)
    assert all((result == 3).all() for result in results)
