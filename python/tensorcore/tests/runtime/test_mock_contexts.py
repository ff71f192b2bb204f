"""Contexts, lifetimes, workspaces and failures, on the mock driver."""

import re
import sys

import pytest

from tensorcore._files import PACKAGE, tool
from tensorcore.tests.support.processes import run

GATHER = """func.func @f(%x: tensor<3xf32>, %i: tensor<4x1xi32>) -> tensor<4xf32> {
  %r = tensor.gather %x[%i] gather_dims([0])
    : (tensor<3xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}"""
# The mock's kernels fail with these values.
FAILURE = ":2:8: index 7 is out of range for dimension 0 of size 8"
EARLIER = "an earlier call failed on the GPU: "

PRELUDE = f"""
import contextlib, ctypes, gc, itertools, os, sys, types
import numpy, tensorcore
from tensorcore._runtime import capi
from tensorcore._testing.sources import Matrix, gemm_source

cuda = ctypes.CDLL("libcuda.so.1")
cuda.mockCountBytes.restype = ctypes.c_size_t
addresses = itertools.count(1 << 32, 1 << 28)
GATHER = {GATHER!r}

def make(name, *arguments):
    handle = ctypes.c_void_p()
    assert getattr(cuda, name)(ctypes.byref(handle), *arguments) == 0
    return handle

def pop():
    make("cuCtxPopCurrent_v2")

def new_stream(device=0):
    cuda.cuCtxPushCurrent_v2(make("cuDevicePrimaryCtxRetain", device))
    stream = make("cuStreamCreate", 1)
    pop()
    return stream.value

def capture(stream, body):
    stream, graph = ctypes.c_void_p(stream), ctypes.c_void_p()
    assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
    body()
    cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
    return graph

def on_gpu(shape, dtype="float16", kind=capi.Array):
    array = kind.of(shape, dtype)
    array.data, array.device_type = next(addresses), 2
    return array

def attempt(action, *arguments, **keywords):
    try:
        action(*arguments, **keywords)
        print("fine")
    except tensorcore.Error as error:
        print(error)

def gemm(side, schedule=""):
    square = Matrix(side, side, "f16")
    return tensorcore.compile(gemm_source(square, square, square, "NN", schedule))

def split():
    return gemm(64, "tile = [64, 64, 32], split_k = 2, reducer = kernel")

def with_weights():
    t = "tensor<64x64xf16>"
    return tensorcore.compile(f'''func.func @f(%x: {{t}}) -> {{t}} {{{{
      %w = arith.constant dense<2.0> : {{t}}
      %y = tensorcore.gemm ins(%x, %w : {{t}}, {{t}}) outs(%x : {{t}}) -> {{t}}
      return %y : {{t}} }}}}''')

def show_memory():
    print(cuda.mockCountModules(), cuda.mockCountBytes())

abc = [on_gpu((64, 64)) for _ in range(3)]
lookup = on_gpu((3,), "float32"), on_gpu((4, 1), "int32"), on_gpu((4,), "float32")
"""


@pytest.fixture
def on_mock(checkout):
    def call(script, *arguments, **settings):
        done = run(
            *(sys.executable, "-B", "-c", PRELUDE + script, *arguments),
            LD_LIBRARY_PATH=str(checkout.mock_driver),
            TENSORCORE_PTXAS="",
            MOCK_CUDA_GRAPHS="1",
            **{f"MOCK_CUDA_{name}": str(value) for name, value in settings.items()},
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout.splitlines(), done.stderr

    return call


def list_launches(log):
    """Returns each launch's grid and context. A primary context's name is empty."""
    pattern = r"launched \S+ \[(\d+) [^,]*?(?: in context (\d+))?,"
    return [(int(grid), context) for grid, context in re.findall(pattern, log)]


def test_a_launch_is_in_its_stream_s_context_and_fits_its_sms(on_mock):
    lines, log = on_mock(
        """
function = gemm(4096, "tile = [128, 128, 64], cluster = [1, 1]")
arrays, primary = [on_gpu((4096, 4096)) for _ in range(3)], new_stream()
function(*arrays)
green = make("mockCreateGreenContext", 32)
stream = make("cuStreamCreate", 1).value
function(*arrays)
function(*arrays, stream=primary)
print(make("cuCtxGetCurrent").value == green.value)
pop()
function(*arrays, stream=stream)
function(*arrays)
print(make("cuCtxGetCurrent").value, cuda.mockCountModules())
""",
        TRACE=1,
    )
    assert list_launches(log) == [(132, ""), (32, "1"), (132, ""), (32, "1"), (132, "")]
    assert lines == ["True", "None 1"]


def test_a_caller_s_context_has_its_own_kernels_and_may_end_first(on_mock):
    lines, log = on_mock(
        """
functions = with_weights(), split()
for _ in range(2):
    context = make("cuCtxCreate_v2", 0, 0)
    functions[0](*abc[:2])
    functions[1](*abc)
    cuda.cuCtxDestroy_v2(context)
del functions
tensorcore.wait()
tensorcore.trim()
has_primary = ctypes.c_int()
cuda.cuDevicePrimaryCtxGetState(0, None, ctypes.byref(has_primary))
print(cuda.mockCountBytes(), has_primary.value)
""",
        TRACE=1,
    )
    assert [context for _, context in list_launches(log)] == [*"111222"]
    assert lines == ["0 0"]


def test_another_gpu_s_context_is_ignored_and_its_stream_refused(on_mock):
    lines, _ = on_mock(
        """
function, stream = gemm(64), new_stream(1)
cuda.cuCtxPushCurrent_v2(make("cuDevicePrimaryCtxRetain", 1))
attempt(function, *abc)
attempt(function, *abc, stream=stream)
""",
        DEVICES=2,
    )
    assert lines == ["fine", "the stream is on cuda:1, but the arrays are on cuda:0"]


def test_a_dropped_function_is_freed_unless_a_graph_holds_it(on_mock):
    lines, _ = on_mock("""
function, stream = with_weights(), new_stream()
function(*abc[:2])
show_memory()
del function
show_memory()
function = with_weights()
graphs = [capture(stream, lambda: function(*abc[:2], stream=stream)) for _ in "ab"]
del function
for graph in graphs:
    tensorcore.trim()
    show_memory()
    cuda.cuGraphDestroy(graph)
tensorcore.wait()
show_memory()
tensorcore.matmul(*abc[:2], out=abc[2])
tensorcore.trim()
show_memory()
""")
    assert lines == ["1 8192", "0 0", "1 8192", "1 8192", "0 0", "0 0"]


def test_a_device_without_memory_pools_reuses_what_is_safe(on_mock):
    lines, _ = on_mock(
        """
function, streams = split(), [new_stream() for _ in range(3)]
size = function.workspace_size(*abc)
for stream in *[streams[0]] * 3, streams[1], None, streams[2]:
    function(*abc, stream=stream) if stream else tensorcore.wait()
    print(cuda.mockCountBytes() // size)
tensorcore.trim()
print(cuda.mockCountBytes())
""",
        POOLS=0,
    )
    assert lines == [*"1112220"]


# These stand-ins for PyTorch and CuPy have allocators that print each request.
LIBRARIES = """
class Tensor(capi.Array):
    requires_grad, is_neg = False, lambda self: False
    __torch_dispatch__ = None

def allocate(size, stream):
    assert size == function.workspace_size(*abc)
    print("allocate", "current" if stream == current else "other")
    if os.getenv("FULL"):
        raise MemoryError("the library's own")
    return 1 << 44

def module(**fields):
    return types.SimpleNamespace(**fields)

current, other, pool = new_stream(), new_stream(), (0, 0)
torch = module(
    Tensor=Tensor,
    to_dlpack=lambda tensor: tensor,
    is_grad_enabled=bool,
    autograd=module(forward_ad=module(_current_level=-1)),
    utils=module(_python_dispatch=module(_is_in_torch_dispatch_mode=False)),
    cuda=module(
        get_allocator_backend=lambda: "native",
        caching_allocator_alloc=lambda *_: 1 << 45,
        memory_snapshot=lambda: [
            dict(address=1 << 45, total_size=512, segment_pool_id=pool),
            dict(address=1 << 46, total_size=512, segment_pool_id=(0, 9)),
        ],
    ),
    _C=module(
        _dynamo=module(guards=None),
        _increment_version=lambda _: None,
        _any_requires_grad=lambda *_: False,
        _is_tracing=bool,
        _len_torch_dispatch_stack=int,
        _are_functorch_transforms_active=bool,
        _cuda_getDevice=lambda: 0,
        _cuda_getCurrentRawStream=lambda _: current,
        _cuda_cudaCachingAllocator_raw_alloc=allocate,
        _cuda_cudaCachingAllocator_raw_delete=lambda at: at >> 45 or print("free"),
    ),
)

class Memory:
    def __init__(self, size):
        self.address = allocate(size, entered[-1])
    def __int__(self):
        return self.address
    def __del__(self):
        print("free")

@contextlib.contextmanager
def enter(stream, device):
    entered.append(stream)
    yield
    entered.pop()

entered = [current]
cupy = module(
    ndarray=Tensor,
    cuda=module(
        get_current_stream=lambda _: module(ptr=current),
        runtime=module(getDevice=lambda: 0),
        Device=contextlib.nullcontext,
        ExternalStream=enter,
        alloc=Memory,
    ),
)
sys.modules[sys.argv[1]] = globals()[sys.argv[1]]
function, tensors = split(), [on_gpu((64, 64), kind=Tensor) for _ in range(3)]
"""


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_the_library_lends_the_workspace_for_the_call_s_stream(on_mock, library):
    script = """
function.prepare(*tensors)
function(*tensors)
function(*tensors, stream=other)
gemm(64)(*tensors)
show_memory()
"""
    lines, log = on_mock(LIBRARIES + script, library, TRACE=1)
    assert lines == [
        *("allocate current", "free") * 2,
        *("allocate other", "free"),
        "1 0",
    ]
    assert log.count(f", {1 << 44}") >= 4


@pytest.mark.parametrize(
    ("library", "pool", "lends"),
    [("torch", (0, 1), True), ("torch", (0, 0), False), ("cupy", (0, 0), False)],
)
def test_a_graph_gets_only_memory_that_is_kept_for_it(on_mock, library, pool, lends):
    script = f"""
pool = {pool}
graph = capture(current, lambda: function(*tensors))
print(cuda.mockCountBytes() / function.workspace_size(*abc))
"""
    lines, _ = on_mock(LIBRARIES + script, library)
    assert lines == (["allocate current", "free", "0.0"] if lends else ["1.0"])


def test_the_library_s_lack_of_memory_is_its_own_exception(on_mock):
    script = """
os.environ["FULL"] = "1"
try:
    function(*tensors)
except MemoryError as error:
    print(error, tensorcore.totals()["launches"])
"""
    assert on_mock(LIBRARIES + script, "torch")[0][-1] == "the library's own 0"


def test_managed_memory_is_on_the_gpu_that_allocated_it(on_mock):
    lines, _ = on_mock(
        """
cuda.cuCtxPushCurrent_v2(make("cuDevicePrimaryCtxRetain", 1))
abc[1].data, abc[1].device_type = make("cuMemAlloc_v2", 8192).value, 13
pop()
attempt(gemm(64), *abc)
abc[0].device_id = abc[2].device_id = 1
attempt(gemm(64), *abc)
""",
        DEVICES=2,
    )
    assert lines == ["argument 1 is on cuda:1, but argument 0 is on cuda:0", "fine"]


def test_compiling_for_a_named_chip_leaves_the_driver_alone(on_mock):
    lines, log = on_mock("""
source = gemm_source(*[Matrix(64, 64, "f16")] * 3, "NN")
function, ones = tensorcore.compile(source, chip="sm_80"), numpy.ones((64, 64), "f2")
function.ptx, function.workspace_size(ones, ones), tensorcore.trim(), tensorcore.wait()
print(cuda.mockIsStarted())
function(ones, ones)
print(cuda.mockIsStarted())
""")
    assert lines == ["0", "1"]
    assert "mock: launched" in log


FAILING = """
@contextlib.contextmanager
def failing():
    os.environ["MOCK_CUDA_FAIL_CHECK"] = "0"
    yield
    del os.environ["MOCK_CUDA_FAIL_CHECK"]
"""


def test_a_failure_is_told_once_even_if_its_function_is_gone(on_mock):
    script = """
other, stream = gemm(64), new_stream()
for collect in tensorcore.wait, tensorcore.poll, lambda: other(*abc):
    with failing():
        attempt(tensorcore.compile(GATHER), *lookup)
    capture(stream, lambda: other(*abc, stream=stream))
    before = tensorcore.totals()["launches"]
    attempt(collect)
    assert tensorcore.totals()["launches"] == before
    attempt(collect)
"""
    lines, log = on_mock(FAILING + script)
    assert lines == ["fine", f"{EARLIER}<source>{FAILURE}", "fine"] * 3
    assert "error" not in log


def test_a_call_on_the_host_s_arrays_has_its_own_failure(on_mock):
    script = """
with failing():
    attempt(tensorcore.compile(GATHER), numpy.ones(3, "f4"), numpy.ones((4, 1), "i4"))
attempt(tensorcore.wait)
print(cuda.mockCountBytes())
"""
    assert on_mock(FAILING + script)[0] == [f"<source>{FAILURE}", "fine", "0"]


def test_a_failure_that_nothing_took_is_printed_at_exit(on_mock):
    _, log = on_mock("tensorcore.compile(GATHER)(*lookup)", FAIL_CHECK=0)
    assert f"tensorcore: error: {EARLIER}<source>{FAILURE}" in log


def test_a_prepared_call_with_checks_only_launches(on_mock):
    script = """
function = tensorcore.compile(GATHER)
function.prepare(*lookup)
print("prepared", file=sys.stderr, flush=True)
function(*lookup)
function(*lookup)
"""
    lines = on_mock(script, TRACE=1)[1].split("prepared\n")[1].splitlines()
    assert [line.split()[1] for line in lines] == ["launched"] * 2


def test_objects_and_descriptions_report_too(on_mock, tmp_path):
    (source := tmp_path / "f.mlir").write_text(GATHER)
    runtime = PACKAGE / "lib" / "libTensorCoreRuntime.so"
    link = tmp_path / "f.o", runtime, f"-Wl,-rpath,{runtime.parent}"
    for command in [
        (tool("tc-compile"), source, "--emit=launches", "-o", tmp_path / "f.json"),
        (tool("tc-compile"), source, "--emit=object", "-o", tmp_path / "f.o"),
        ("cc", "-shared", *link, "-o", tmp_path / "f.so"),
    ]:
        done = run(*command, TENSORCORE_PTXAS="")
        assert done.returncode == 0, done.stderr
    script = """
sys.path.append(sys.argv[2])
import json, own_runtime
library, loaded = ctypes.CDLL(sys.argv[1] + "/f.so"), ctypes.c_void_p()
library.tcWait.restype = ctypes.c_void_p
library.tcErrorGetMessage.restype = ctypes.c_char_p
assert not library.tcFunctionLoad(library.f_object, ctypes.byref(loaded))
arrays = (capi.Array * 3)(*lookup)
assert not library.tcFunctionLaunch(loaded, arrays, ctypes.c_size_t(3), None)
print(library.tcErrorGetMessage(ctypes.c_void_p(library.tcWait())).decode())

function = own_runtime.Function(json.load(open(sys.argv[1] + "/f.json")))
function(*((x.data, x.shape[: x.rank], []) for x in lookup))
try:
    function.wait()
except ValueError as error:
    print(error)
function.wait()
"""
    lines, _ = on_mock(script, tmp_path, PACKAGE / "examples", FAIL_CHECK=0)
    assert lines == [f"{EARLIER}{source}{FAILURE}", f"{source}{FAILURE}"]
