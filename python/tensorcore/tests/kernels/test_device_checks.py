"""Kernels report bad data that only they can see, unless the program discards it."""

import re

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.parallel import each_device, require
from tensorcore.tests.support.processes import tc_run

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]

each_driver = pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])

GATHER = """!ids = tensor<37x1xi64>
func.func @f(%x: tensor<?x5xf32>, %i: !ids) -> tensor<37x5xf32> {
  %r = tensor.gather %x[%i] gather_dims([0])
    : (tensor<?x5xf32>, !ids) -> tensor<37x5xf32>
  return %r : tensor<37x5xf32>
}"""


@pytest.fixture
def build(device):
    def compiled(source, chip="sm_90a", **options):
        require(device, chip)
        return tensorcore.compile(source, device=device, chip=chip, **options)

    return compiled


def fails(place, message):
    pattern = rf"^<source>:{place}:\d+: {re.escape(message)}$"
    return pytest.raises(tensorcore.Error, match=pattern)


def over_ids(body, reduces=False):
    """Returns a function that runs `body`, which starts on line 9, for each id.

    The body computes %y from %id, the same id as the index %at, and a %table.
    """
    out = f"tensor<{'' if reduces else '?x'}f32>"
    return f"""func.func @f(%table: tensor<10xf32>, %ids: tensor<?xi32>, %out: {out})
    -> {out} {{
  %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>,
      affine_map<(i) -> ({"" if reduces else "i"})>],
      iterator_types = ["{"reduction" if reduces else "parallel"}"]}}
      ins(%ids : tensor<?xi32>) outs(%out : {out}) {{
  ^bb0(%id: i32, %old: f32):
    %at = arith.index_cast %id : i32 to index
    {body}
    linalg.yield %y : f32
  }} -> {out}
  return %r : {out}
}}"""


TABLE = numpy.arange(1, 11, dtype="float32")
READ = "%x = tensor.extract %table[%at] : tensor<10xf32>"
INSIDE = "%ten = arith.constant 10 : index %in = arith.cmpi ult, %at, %ten : index"


def test_a_division_by_a_gemm_that_is_zero(build):
    function = build("""!t = tensor<5x5xi32>
    func.func @f(%a: tensor<5x5xi8>, %n: !t) -> !t {
      %z = arith.constant dense<0> : !t
      %d = linalg.matmul ins(%a, %a : tensor<5x5xi8>, tensor<5x5xi8>)
        outs(%z : !t) -> !t
      %r = arith.divsi %n, %d : !t
      return %r : !t
    }""")
    dividends = numpy.arange(25, dtype="int32").reshape(5, 5)
    with fails(6, "an integer is divided by zero"):
        function(numpy.eye(5, dtype="int8"), dividends)
    quotients = function(numpy.ones((5, 5), "int8"), dividends)
    numpy.testing.assert_array_equal(quotients, dividends // 5)


def test_a_division_by_zero_that_is_discarded(build):
    body = """%zero = arith.constant 0 : i32 %nine = arith.constant 9 : i32
    %q = arith.divsi %nine, %id : i32 %ok = arith.cmpi ne, %id, %zero : i32
    %s = arith.select %ok, %q, %zero : i32 %y = arith.sitofp %s : i32 to f32"""
    got = build(over_ids(body))(TABLE, numpy.int32([0, 2, -3]), TABLE[:3])
    numpy.testing.assert_array_equal(got, [0, 4, -3])


@each_driver
def test_a_division_in_an_epilogue(build, chip):
    source = """!c = tensor<5x7xi32>
    func.func @f(%a: tensor<5x16xi8>, %b: tensor<16x7xi8>, %n: !c) -> !c {
      %r = tensorcore.gemm ins(%a, %b : tensor<5x16xi8>, tensor<16x7xi8>) outs(%n : !c)
        epilogue { ^bb0(%sum: i32, %old: i32):
          %quotient = arith.divsi %old, %sum : i32
          tensorcore.yield %quotient : i32 } -> !c
      return %r : !c
    }"""
    function = build(source, chip)
    a, b = numpy.ones((5, 16), "int8"), numpy.ones((16, 7), "int8")
    dividends = numpy.arange(35, dtype="int32").reshape(5, 7) * 9
    numpy.testing.assert_array_equal(function(a, b, dividends), dividends // 16)
    b[:, 6] = 0
    with fails(5, "an integer is divided by zero"):
        function(a, b, dividends)


@each_driver
@pytest.mark.parametrize(
    "pins", ["split_k = 1", "split_k = 2", "split_k = 2, reducer = last_block"]
)
def test_an_assertion_in_an_epilogue_sees_no_padding(build, chip, pins):
    source = f"""!c = tensor<5x7xf32>
    func.func @f(%a: tensor<5x512xf16>, %b: tensor<512x7xf16>, %c: !c) -> !c {{
      %r = tensorcore.gemm {{schedule = #tensorcore.schedule<{pins}>}}
        ins(%a, %b : tensor<5x512xf16>, tensor<512x7xf16>) outs(%c : !c)
        epilogue {{ ^bb0(%sum: f32, %old: f32):
          %differs = arith.cmpf one, %sum, %old : f32
          cf.assert %differs, "unchanged"
          tensorcore.yield %sum : f32 }} -> !c
      return %r : !c
    }}"""
    function = build(source, chip)
    a, b = numpy.ones((5, 512), "float16"), numpy.ones((512, 7), "float16")
    old = numpy.zeros((5, 7), "float32")
    numpy.testing.assert_array_equal(function(a, b, old), a @ b)
    old[4, 6] = 512
    with fails(7, "unchanged"):
        function(a, b, old)


@each_driver
def test_a_division_in_a_prologue(build, chip):
    source = """!a = tensor<3x64xf16> !b = tensor<9x64xi8> !c = tensor<3x9xf32>
    func.func @f(%a: !a, %b: !b, %c: !c) -> !c {
      %r = tensorcore.gemm {transpose_b} ins(%a, %b : !a, !b) outs(%c : !c)
        prologue { ^bb0(%code: i8): %twelve = arith.constant 12 : i8
          %quotient = arith.divsi %twelve, %code : i8
          %weight = arith.sitofp %quotient : i8 to f16
          tensorcore.yield %weight : f16 } -> !c
      return %r : !c
    }"""
    function = build(source, chip)
    a, b = numpy.ones((3, 64), "float16"), numpy.full((9, 64), 4, "int8")
    c = numpy.zeros((3, 9), "float32")
    numpy.testing.assert_array_equal(function(a, b, c), c + 64 * 3)
    b[8, 63] = 0
    with fails(5, "an integer is divided by zero"):
        function(a, b, c)


@each_driver
def test_a_division_in_the_scores_counts_only_for_visible_keys(build, chip):
    source = """!x = tensor<1x1x20x8xf16> !d = tensor<20x20xi32>
    !m = tensor<1x1x20x20xi1>
    func.func @f(%x: !x, %v: !x, %m: !m, %d: !d) -> !x {
      %r = tensorcore.attention causal upper_left ins(%x, %x, %v : !x, !x, !x)
        outs(%x : !x) bias(%m : !m)
        extras(%d : !d) maps [affine_map<(b, h, q, k) -> (q, k)>] scores {
        ^bb0(%score: f32, %b: index, %h: index, %q: index, %k: index, %by: i32):
          %nine = arith.constant 9 : i32 %quotient = arith.divsi %nine, %by : i32
          %first = arith.constant 0 : index %skip = arith.cmpi eq, %k, %first : index
          %chosen = arith.select %skip, %nine, %quotient : i32
          %edited = arith.sitofp %chosen : i32 to f32
          tensorcore.yield %edited : f32 } -> !x
      return %r : !x
    }"""
    function = build(source, chip)
    value = numpy.arange(20, dtype="float16").repeat(8).reshape(1, 1, 20, 8)
    mask = numpy.ones((1, 1, 20, 20), bool)
    mask[..., 3] = False
    # The divisor is 0 wherever causality, the bias or the select discards it.
    seen = numpy.tril(mask[0, 0])
    divisors = seen.astype("int32")
    divisors[:, 0] = 0
    means = seen @ value.astype("float64") / seen.sum(1, keepdims=True)
    got = function(value * 0, value, mask, divisors)
    numpy.testing.assert_allclose(got, means, rtol=2**-10)
    divisors[19, 19] = 0
    with fails(8, "an integer is divided by zero"):
        function(value * 0, value, mask, divisors)


@pytest.mark.parametrize("chip", ["sm_50", "sm_75", "sm_90a"])
@pytest.mark.parametrize("bad", [-1, 3, 2**32])
def test_a_gather_out_of_range(build, chip, bad):
    function, table = build(GATHER, chip), numpy.arange(15, dtype="f4").reshape(3, 5)
    ids = numpy.arange(37).reshape(37, 1) % 3
    wrong = ids.copy()
    wrong[36] = bad
    with fails(3, f"index {bad} is out of range for dimension 0 of size 3"):
        function(table, wrong)
    numpy.testing.assert_array_equal(function(table, ids), table[ids[:, 0]])


@pytest.mark.parametrize("reduces", [False, True])
def test_an_assertion_keeps_its_text_and_sees_no_padding(build, reduces):
    # The lanes past the end would hold an id of 0 if they were filled with zeros.
    body = f"""%zero = arith.constant 0 : i32 %ok = arith.cmpi sgt, %id, %zero : i32
    cf.assert %ok, "no id is {{}} or \\22zero\\22"
    {READ} %y = arith.addf %old, %x : f32"""
    function = build(over_ids(body, reduces=reduces))
    for count in 1, 7, 1031:
        ids = numpy.arange(count, dtype="int32") % 9 + 1
        out = numpy.zeros(() if reduces else count, "float32")
        expected = TABLE[ids].sum() if reduces else TABLE[ids]
        numpy.testing.assert_array_equal(function(TABLE, ids, out), expected)
        # The read fails too, but the assertion comes first.
        ids[-1] = -4
        with fails(10, 'no id is {} or "zero"'):
            function(TABLE, ids, out)


MASKED = {
    "select": "%y = arith.select %in, %x, %old : f32",
    "negated": """%true = arith.constant true %off = arith.xori %in, %true : i1
        %y = arith.select %off, %old, %x : f32""",
    "computed": """%n = arith.negf %x : f32 %p = math.absf %n : f32
        %y = arith.select %in, %p, %old : f32""",
    "and": """%more = arith.cmpf ogt, %x, %old : f32 %both = arith.andi %more, %in : i1
        %y = arith.select %both, %x, %old : f32""",
}


@pytest.mark.parametrize("form", MASKED)
def test_a_read_that_is_discarded_is_no_failure(build, form):
    function = build(over_ids(f"{READ} {INSIDE} {MASKED[form]}"))
    ids = numpy.arange(-3, 14, dtype="int32")
    result = function(TABLE, ids, numpy.zeros(17, "float32"))
    numpy.testing.assert_array_equal(result, numpy.pad(TABLE, (3, 4)))


USED = {
    "wrong side": "%y = arith.select %in, %old, %x : f32",
    "second use": """%s = arith.select %in, %x, %old : f32
        %y = arith.addf %s, %x : f32""",
    "own condition": """%more = arith.cmpf ogt, %x, %old : f32
        %y = arith.select %more, %x, %old : f32""",
}


@pytest.mark.parametrize("form", USED)
def test_a_select_excuses_only_what_it_discards(build, form):
    function = build(over_ids(f"{READ} {INSIDE} {USED[form]}"))
    with fails(9, "index 10 is out of range for dimension 0 of size 10"):
        function(TABLE, numpy.arange(11, dtype="int32"), numpy.zeros(11, "float32"))


@each_driver
def test_impossible_groups(build, chip):
    function = build(
        """func.func @f(%x: memref<4x16xf16>, %w: memref<3x16x8xf16>, %g: memref<3xi32>,
                        %y: memref<4x8xf16>) {
          tensorcore.grouped_gemm
            ins(%x, %w, %g : memref<4x16xf16>, memref<3x16x8xf16>, memref<3xi32>)
            outs(%y : memref<4x8xf16>)
          return
        }""",
        chip,
    )
    x, w = numpy.ones((4, 16), "float16"), numpy.ones((3, 16, 8), "float16")
    y = numpy.ones((4, 8), "float16")
    text = "the size of group {} is {}, and must be from 0 to the {} rows that are left"
    for sizes, values in [
        ((-2, 3, 1), (0, -2, 4)),
        ((1, 2, 2), (2, 2, 1)),
        ((1, 2**31 - 1, 2**31 - 1), (1, 2**31 - 1, 3)),
    ]:
        with fails(3, text.format(*values)):
            function(x, w, numpy.array(sizes, "int32"), y)
    function(x, w, numpy.array([1, 0, 2], "int32"), y)
    assert y[:, 0].tolist() == [16, 16, 16, 0]


def test_codes_that_do_not_fit(build):
    function = build("""func.func @f(%c: memref<3x32xi8>, %w: memref<3x4xi32>) {
      tensorcore.pack ins(%c : memref<3x32xi8>) outs(%w : memref<3x4xi32>)
      return
    }""")
    codes, words = numpy.full((3, 32), 15, "int8"), numpy.zeros((3, 4), "int32")
    function(codes, words)
    assert (words == -1).all()
    for bad in 16, -1:
        codes[2, 31] = bad
        with fails(2, "codes must be from 0 to 15; signed ones need a zero point of 8"):
            function(codes, words)


def sparse_gemm(build, chip, n, k):
    """Returns a sparse GEMM's call on ones, the metadata of its A, and its result."""
    types = f"64x{k // 2}xf16", f"{k // 64}x4x32xi32", f"{n}x{k}xf16", f"64x{n}xf32"
    a, p, b, c = (f"memref<{each}>" for each in types)
    function = build(
        f"""func.func @f(%a: {a}, %p: {p}, %b: {b}, %c: {c}) {{
          tensorcore.gemm {{transpose_b}} ins(%a, %b : {a}, {b}) outs(%c : {c})
            sparse_a(%p : {p})
          return
        }}""",
        chip,
    )
    a, b = numpy.ones((64, k // 2), "float16"), numpy.ones((n, k), "float16")
    metadata = numpy.zeros((k // 64, 4, 32), "int32")
    c = numpy.zeros((64, n), "float32")
    return lambda: function(a, metadata, b, c), metadata, c


def refuses_metadata():
    # The simulator's MMA refuses bad metadata before the kernel can, in other words.
    return pytest.raises(tensorcore.Error, match=r"metadata of (a|the) sparse operand")


@each_driver
def test_metadata_that_no_matrix_has(build, chip):
    call, metadata, c = sparse_gemm(build, chip, 32, 64)
    for first, second in numpy.ndindex(4, 4):
        metadata[0, 3, 17] = ((first | second << 2) ^ 4) << 8
        if first < second:
            call()
            assert (c == 32).all()
        else:
            with refuses_metadata():
                call()


@each_driver
def test_tiles_that_share_the_metadata_check_miss_no_k_tile(build, chip):
    call, metadata, _ = sparse_gemm(build, chip, 512, 1024)
    for block in range(16):
        metadata[...] = 0
        metadata[block, block % 4, block] = 4
        with refuses_metadata():
            call()


@each_driver
@pytest.mark.parametrize(("name", "size"), [("query_lengths", 3), ("key_lengths", 70)])
def test_lengths_outside_their_arrays(device, chip, name, size):
    require(device, chip)
    query, keys = (numpy.ones((2, 1, n, 16), "float16") for n in (3, 70))

    def attend(length):
        lengths = {name: numpy.array([size, length], "int32")}
        return tensorcore.attention(
            query, keys, keys, **lengths, device=device, chip=chip
        )

    for bad in -1, size + 1:
        with fails(r"\d+", f"{name}[1] is {bad}, and must be from 0 to {size}"):
            attend(bad)
    assert (attend(size) == 1).all()


def test_the_tool_draws_valid_indices_and_reports_given_ones(device, tmp_path):
    require(device, "sm_90a")
    (source := tmp_path / "f.mlir").write_text(GATHER.replace("?", "3"))
    done = tc_run(source, "--device", device, "--check")
    assert done.returncode == 0, done.stdout + done.stderr
    numpy.save(table := tmp_path / "table.npy", numpy.ones((3, 5), "float32"))
    numpy.save(ids := tmp_path / "ids.npy", numpy.full((37, 1), 3))
    files = "--input", table, "--input", ids, "--output", tmp_path / "out.npy"
    done = tc_run(source, "--device", device, *files)
    assert done.returncode == 1
    assert "f.mlir:3:8: index 3 is out of range" in done.stderr
    assert not (tmp_path / "out.npy").exists()
