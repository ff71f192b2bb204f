"""An epilogue that divides gets a kernel of its own, and the op keeps its clauses."""

import pytest

from tensorcore.tests.support.parallel import each_device, require
from tensorcore.tests.support.processes import tc_run

HALVES = "33x40xf16", "40x24xf16", "33x24xf32"

# Each case has an op, the types of its `ins` and `outs`, and those of its clauses.
CASES = {
    "also": ("gemm", HALVES, {"also": "33x24xf32"}),
    "amax": ("gemm", HALVES, {"amax": "f32", "scale_c": "f32"}),
    "gated": ("gemm", HALVES, {"paired_b": "40x24xf16"}),
    "rows": ("gemm", ("33x64xi8", "64x24xi8", "33x24xf32"), {"scale_a": "33xf32"}),
    "blocks": (
        "gemm {transpose_b}",
        ("16x256xf8E4M3FN", "24x256xf8E4M3FN", "16x24xf32"),
        {"scale_a": "16x2xf32", "scale_b": "1x2xf32"},
    ),
    "grouped": ("grouped_gemm", ("33x40xf16", "3x40x24xf16", "3xi32", "33x24xf32"), {}),
    "conv": (
        "conv {geometry = #tensorcore.geometry<data = channels_last>}",
        ("1x9x9x16xf16", "24x3x3x16xf16", "1x7x7x24xf32"),
        {},
    ),
}


def write_source(op, shapes, clauses):
    *ins, out = (f"memref<{shape}>" for shape in shapes)
    names = [f"%in{index}" for index in range(len(ins))]
    arguments = [f"{name}: {kind}" for name, kind in zip(names, ins, strict=True)]
    arguments += [f"%{name}: memref<{shape}>" for name, shape in clauses.items()]
    dims = ", ".join(f"d{dim}" for dim in range(shapes[-1].count("x") - 1))
    more = " ".join(f"{x}(%{x} : memref<{shape}>)" for x, shape in clauses.items())
    gate = "%gate: f32, " * ("paired_b" in clauses)
    yielded = "%y, %x : f32, f32" if "also" in clauses else "%y : f32"
    return f"""func.func @f({", ".join(arguments)}, %c: {out}, %e: memref<24xi32>) {{
      tensorcore.{op} ins({", ".join(names)} : {", ".join(ins)}) outs(%c : {out}) {more}
        extras(%e : memref<24xi32>) maps [affine_map<({dims}, n) -> (n)>]
        epilogue {{ ^bb0({gate}%x: f32, %extra: i32, %old: f32):
          %one = arith.constant 1 : i32 %top = arith.constant 1000 : i32
          %odd = arith.ori %extra, %one : i32 %whole = arith.divsi %top, %odd : i32
          %factor = arith.sitofp %whole : i32 to f32 %y = arith.mulf %x, %factor : f32
          tensorcore.yield {yielded} }}
      return
    }}"""


@pytest.mark.parametrize("name", CASES)
@each_device
def test_the_result_is_that_of_the_source(device, name, tmp_path):
    require(device, "sm_90a")
    (source := tmp_path / "f.mlir").write_text(write_source(*CASES[name]))
    done = tc_run(source, "--device", device, "--chip", "sm_90a", "--check")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "against the source" in done.stdout + done.stderr
