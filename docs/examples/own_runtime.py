"""A runtime for launch descriptions, on the CUDA driver alone.

    tc-compile linear.mlir --emit launches -o linear.json
    python own_runtime.py linear.json

It trusts the arguments, and computes with integers only.
"""

import base64
import ctypes
import json
import math
import operator
import sys
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

Json = Any

DRIVER = ctypes.CDLL("libcuda.so.1")
OPS = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divui": operator.floordiv,
    "remui": operator.mod,
    "divsi": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "select": lambda condition, a, b: a if condition else b,
    **dict.fromkeys(["shrui", "shrsi"], operator.rshift),
    **dict.fromkeys(["minui", "minsi"], min),
    **dict.fromkeys(["maxui", "maxsi"], max),
    **dict.fromkeys(["extui", "extsi", "trunci", "index_cast", "index_castui"], int),
}
SIGNED = {"divsi", "shrsi", "minsi", "maxsi", "extsi", "index_cast"}


class Attribute(ctypes.Structure):
    _fields_ = [("id", c_uint64), ("value", c_uint * 16)]


class LaunchConfig(ctypes.Structure):
    _fields_ = [
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(Attribute)),
        ("attribute_count", c_uint),
    ]


def cu(name: str, *arguments: object) -> None:
    if status := getattr(DRIVER, "cu" + name)(*arguments):
        raise RuntimeError(f"cu{name} failed with status {status}")


def create(name: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    cu(name, byref(handle), *arguments)
    return handle


def allocate(size: int) -> int:
    return create("MemAlloc_v2", c_size_t(max(size, 1))).value or 0


def upload(data: bytes) -> int:
    address = allocate(len(data))
    cu("MemcpyHtoD_v2", c_void_p(address), data, c_size_t(len(data)))
    return address


def as_signed(value: int, bits: int = 64) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def make_error(check: Json, values: list[int]) -> ValueError:
    message = check["message"]
    for value in values:
        message = message.replace("{}", str(as_signed(value)), 1)
    return ValueError(f"{check['place']}: {message}")


def pack(kind: Any, values: list[int]) -> Any:
    return (kind * len(values))(*values)


class Function:
    """The first function of a description, on the first GPU's default stream."""

    def __init__(self, description: Json) -> None:
        assert description["version"] == 1
        cu("Init", 0)
        cu("CtxPushCurrent_v2", create("DevicePrimaryCtxRetain", 0))
        ptx = description["ptx"].encode()
        self.module = create("ModuleLoadDataEx", ptx, 0, None, None)
        self.function = description["functions"][0]
        self.variables = {
            each["address"]: upload(base64.b64decode(each["data"]) * each["repeats"])
            for each in self.function["constants"]
        }

    def __call__(self, *arguments: Json) -> None:
        """An argument is a scalar's bits, or an array's address, sizes and strides."""
        for wanted, given in zip(self.function["arguments"], arguments, strict=True):
            if "value" in wanted:
                self.variables[wanted["value"]] = given
                continue
            address, sizes, strides = given
            terms = [wanted["address"], *wanted["sizes"], *wanted.get("strides", [])]
            self.variables.update(zip(terms, [address, *sizes, *strides], strict=False))
        self.run(self.function["steps"])

    def wait(self) -> None:
        """Waits for the calls so far, and raises the first failure of their kernels."""
        cu("StreamSynchronize", None)
        if failures := self.function.get("failures"):
            record, address = (c_uint64 * 5)(), c_void_p(self.get(failures["record"]))
            cu("MemcpyDtoH_v2", record, address, c_size_t(ctypes.sizeof(record)))
            code, count, *values = record
            if code:
                cu("MemcpyHtoD_v2", address, bytes(8), c_size_t(8))
                raise make_error(failures["checks"][code - 1], values[:count])

    def get(self, term: int | str) -> int:
        return (self.variables[term] if isinstance(term, str) else term) % (1 << 64)

    def run(self, steps: Json) -> None:
        for step in steps:
            value = getattr(self, "do_" + step["step"])(step)
            if "to" in step:
                self.variables[step["to"]] = value

    def do_compute(self, step: Json) -> int:
        operands = [self.get(each) for each in step["operands"]]
        predicate = step.get("predicate", "")
        if step["op"] in SIGNED or predicate.startswith("s"):
            operands = [as_signed(each, int(step["from"][1:])) for each in operands]
        op = getattr(operator, predicate[-2:]) if predicate else OPS[step["op"]]
        return op(*operands) % (1 << int(step["type"].lstrip("bfi")))

    def do_set(self, step: Json) -> int:
        return self.get(step["value"])

    def do_if(self, step: Json) -> None:
        self.run(step["then" if self.get(step["condition"]) else "else"])

    def do_while(self, step: Json) -> None:
        self.run(step["before"])
        while self.get(step["condition"]):
            self.run(step["body"] + step["before"])

    def do_require(self, step: Json) -> None:
        if not self.get(step["condition"]):
            raise make_error(step, [self.get(value) for value in step["values"]])

    def do_result(self, step: Json) -> None:
        given = self.function["arguments"][step["argument"]]["sizes"]
        if list(map(self.get, given)) != list(map(self.get, step["sizes"])):
            raise ValueError(f"argument {step['argument']} has the wrong shape")

    def do_allocate(self, step: Json) -> int:
        return allocate(self.get(step["bytes"]))

    def do_free(self, step: Json) -> None:
        cu("StreamSynchronize", None)
        cu("MemFree_v2", c_void_p(self.get(step["address"])))

    def do_fetch(self, step: Json) -> int:
        number, address = c_uint64(), c_void_p(self.get(step["address"]))
        cu("MemcpyDtoH_v2", byref(number), address, c_size_t(8))
        return number.value

    def do_tensor_map(self, step: Json) -> Any:
        room = ctypes.create_string_buffer(128 + 64)
        tensor_map = (ctypes.c_char * 128).from_buffer(
            room, -ctypes.addressof(room) % 64
        )
        sizes = [self.get(each) for each in step["sizes"]]
        if not self.get(step["usable"]) or 0 in sizes:
            return tensor_map
        strides = [self.get(each) for each in step["strides"]]
        kind = 11 if step["tf32"] else step["element_bytes"] // 2
        array = [tensor_map, kind, len(sizes), c_void_p(self.get(step["address"]))]
        array += [pack(c_uint64, sizes), pack(c_uint64, strides)]
        # No interleaving, the swizzle, 256-byte fetches into L2, and zeros outside.
        modes = [0, [16, 32, 64, 128].index(step["swizzle"]), 3, 0]
        lower, upper, stride = (
            [as_signed(self.get(axis[field])) for axis in step["window"]]
            for field in ("lower", "upper", "stride")
        )
        walk = pack(c_uint, [1, *stride, 1, 1, 1, 1])
        if step["window"]:
            corners = pack(c_int, lower), pack(c_int, upper)
            cu("TensorMapEncodeIm2col", *array, *corners, *step["box"], walk, *modes)
        else:
            box = pack(c_uint, [*step["box"], 1, 1, 1])
            cu("TensorMapEncodeTiled", *array, box, walk, *modes)
        return tensor_map

    def do_launch(self, step: Json) -> None:
        blocks, threads = self.get(step["blocks"]), step["threads"]
        if blocks == 0:
            return
        kernel = create("ModuleGetFunction", self.module, step["kernel"].encode())
        cu("FuncSetAttribute", kernel, 8, step["shared_bytes"])
        config = LaunchConfig((blocks, 1, 1), (threads, 1, 1), step["shared_bytes"])
        if step["persistent"]:
            config.grid[0] = min(
                blocks, count_resident(kernel, config, step["cluster"])
            )
        # The attribute for programmatic stream serialization.
        config.attributes = ctypes.pointer(Attribute(6, (1,)))
        config.attribute_count = step["dependent"]
        values = [
            self.variables[each["value"]]
            if each["type"] == "tensor_map"
            else c_uint64(self.get(each["value"]))
            for each in step["parameters"]
        ]
        pointers = pack(c_void_p, [ctypes.addressof(each) for each in values])
        cu("LaunchKernelEx", byref(config), kernel, pointers, None)


def count_resident(kernel: c_void_p, config: LaunchConfig, cluster: int) -> int:
    """How many blocks the GPU holds at once."""
    count, sms = c_int(), c_int()
    if cluster > 1:
        config.attributes = ctypes.pointer(Attribute(4, (cluster, 1, 1)))
        config.attribute_count = 1
        cu("OccupancyMaxActiveClusters", byref(count), kernel, byref(config))
        return count.value * cluster
    block = config.block[0], c_size_t(config.shared_bytes)
    cu("OccupancyMaxActiveBlocksPerMultiprocessor", byref(count), kernel, *block)
    cu("DeviceGetAttribute", byref(sms), 16, 0)
    return count.value * sms.value


def main(path: str) -> None:
    """Runs a static function of bf16 matrices on ones."""
    function = Function(json.loads(Path(path).read_bytes()))
    shapes = [each["sizes"] for each in function.function["arguments"]]
    arrays = [upload(b"\x80\x3f" * math.prod(shape)) for shape in shapes]
    function(*((at, shape, []) for at, shape in zip(arrays, shapes, strict=True)))
    function.wait()
    first = ctypes.c_float()
    cu("MemcpyDtoH_v2", byref(first, 2), c_void_p(arrays[-1]), c_size_t(2))
    print("the first element is", first.value)


if __name__ == "__main__":
    main(sys.argv[1])
