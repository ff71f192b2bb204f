"""The MLIR of functions of many ops: linalg's on tensors, and ours on memrefs."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from tensorcore._source import Array, Sizes


def _bits(dtype: str) -> int:
    return 8 if dtype.startswith("f8") else int(dtype.lstrip("bfi"))


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: Sizes
    dtype: str
    # With strides it is a memref.
    strides: Sizes | None = None

    @property
    def type(self) -> str:
        return str(Array(self.shape, self.dtype, self.strides))


@dataclass(frozen=True)
class Scalar:
    """A value in the body of an op. Its operators append to that body."""

    graph: "Graph"
    name: str
    dtype: str

    def _emit(self, text: str, dtype: str) -> Self:
        return type(self)(self.graph, self.graph.assign(text), dtype)

    def apply(self, op: str, *others: Self | float) -> Self:
        """`op` has its dialect. One that ends in "?" gets "f" or "si" there."""
        real = self.dtype[0] != "i"
        signed = "si" if op.endswith(("max?", "min?")) else "i"
        if op.endswith(("max?", "min?")) and real:
            op = op.replace("?", "imum?")
        names = [self.name, *(self.like(other).name for other in others)]
        op = op.replace("?", "f" if real else signed)
        return self._emit(f"{op} {', '.join(names)} : {self.dtype}", self.dtype)

    def like(self, value: Self | float) -> Self:
        if not isinstance(value, int | float):
            return value
        text = int(value) if self.dtype[0] == "i" else f"{value:.17e}"
        return self._emit(f"arith.constant {text} : {self.dtype}", self.dtype)

    def to(self, dtype: str, *, unsigned: bool = False) -> Self:
        """`unsigned` says how to read an integer that becomes a float."""
        if dtype == self.dtype:
            return self
        if {dtype, self.dtype} == {"f16", "bf16"}:
            return self.to("f32").to(dtype)
        widens = _bits(dtype) > _bits(self.dtype)
        op = {
            (True, True): "extsi" if widens else "trunci",
            (True, False): "uitofp" if unsigned else "sitofp",
            (False, True): "fptosi",
            (False, False): "extf" if widens else "truncf",
        }[self.dtype[0] == "i", dtype[0] == "i"]
        return self._emit(f"arith.{op} {self.name} : {self.dtype} to {dtype}", dtype)

    def __add__(self, other: Self | float) -> Self:
        return self.apply("arith.add?", other)

    def __sub__(self, other: Self | float) -> Self:
        return self.apply("arith.sub?", other)

    def __mul__(self, other: Self | float) -> Self:
        return self.apply("arith.mul?", other)

    def __truediv__(self, other: Self | float) -> Self:
        return self.apply("arith.divf", other)


Body = Callable[..., Scalar]


@dataclass(frozen=True)
class Region:
    """A prologue or an epilogue of one of our ops."""

    # Of the op's operand or sum, and then of an element of each extra.
    body: Body
    # The type of the body's first argument.
    dtype: str
    loops: Sequence[str]
    # Each with its indices, in terms of the loops.
    extras: Sequence[tuple[Tensor, Sequence[str]]]


def _affine_map(loops: Sequence[str], indices: Sequence[str]) -> str:
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(indices)})>"


def _list(tensors: Sequence[Tensor]) -> str:
    names = ", ".join(tensor.name for tensor in tensors)
    return f"{names} : {', '.join(tensor.type for tensor in tensors)}"


class Graph:
    """Every dynamic size is that of the first one among the arguments."""

    def __init__(self, name: str = "graph") -> None:
        self._name = name
        self._arguments: list[Tensor] = []
        self._ranges: dict[str, list[str]] = {}
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._dynamic = ""

    def assign(self, text: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {text}")
        return name

    def op(self, text: str, shape: Sizes, dtype: str) -> Tensor:
        """The result's type is appended to `text`."""
        return Tensor(self.assign(f"{text} {Array(shape, dtype)}"), shape, dtype)

    def argument(
        self, shape: Sizes, dtype: str, strides: Sizes | None = None
    ) -> Tensor:
        tensor = Tensor(f"%arg{len(self._arguments)}", shape, dtype, strides)
        self._arguments.append(tensor)
        if None in shape and not self._dynamic:
            dim = self.assign(f"arith.constant {shape.index(None)} : index")
            op = "tensor.dim" if strides is None else "memref.dim"
            self._dynamic = self.assign(f"{op} {tensor.name}, {dim} : {tensor.type}")
        return tensor

    def bound(self, argument: Tensor, dim: int, sizes: range) -> None:
        """Declares the sizes that a dynamic dimension of an argument may have."""
        self._ranges.setdefault(argument.name, []).append(
            f"#tensorcore.range<dim = {dim}, min = {sizes[0]}, max = {sizes[-1]}>"
        )

    def _sizes(self, shape: Sizes) -> str:
        return str([self._dynamic if n is None else n for n in shape]).replace("'", "")

    def empty(self, shape: Sizes, dtype: str) -> Tensor:
        sizes = ", ".join([self._dynamic] * shape.count(None))
        return self.op(f"tensor.empty({sizes}) :", shape, dtype)

    def temporary(self, shape: Sizes, dtype: str) -> Tensor:
        """A row-major memref."""
        strides: list[int | None] = [1]
        for size in shape[:0:-1]:
            strides.insert(0, strides[0] * size if strides[0] and size else None)
        sizes = ", ".join([self._dynamic] * shape.count(None))
        plain = f"memref{str(Array(shape, dtype)).removeprefix('tensor')}"
        memory = self.assign(f"memref.alloc({sizes}) : {plain}")
        strided = Array(shape, dtype, tuple(strides))
        name = self.assign(f"memref.cast {memory} : {plain} to {strided}")
        return Tensor(name, shape, dtype, strided.strides)

    def full(self, shape: Sizes, dtype: str, value: float = 0) -> Tensor:
        scalar = Scalar(self, "", dtype).like(value).name
        outs = _list([self.empty(shape, dtype)])
        return self.op(
            f"linalg.fill ins({scalar} : {dtype}) outs({outs}) ->", shape, dtype
        )

    def named(self, op: str, inputs: Sequence[Tensor], init: Tensor) -> Tensor:
        """`op` may have attributes after its name."""
        text = f"{op} ins({_list(inputs)}) outs({_list([init])}) ->"
        return self.op(text, init.shape, init.dtype)

    def write(
        self,
        op: str,
        inputs: Sequence[Tensor],
        result: Tensor,
        clauses: Mapping[str, Tensor] = {},
        prologue: Region | None = None,
        epilogue: Region | None = None,
    ) -> None:
        """One of our ops on memrefs. `clauses` are such as `scale_a`."""
        self._lines.append(f"{op} ins({_list(inputs)}) outs({_list([result])})")
        self._lines += [f"  {name}({_list([x])})" for name, x in clauses.items()]
        if prologue:
            self._region("b_extras", "prologue", prologue, [], inputs[0].dtype)
        if epilogue:
            self._region("extras", "epilogue", epilogue, [result.dtype], result.dtype)

    def attention(
        self,
        arrays: Mapping[str, Tensor],
        *,
        corner: str | None = None,
        window: int | None = None,
        scale: float | None = None,
        schedule: str = "",
    ) -> None:
        """On memrefs. `arrays` have the names of the op's operands."""
        op = "tensorcore.attention"
        op += f" causal {corner}" if corner else ""
        op += f" window {window}" if window else ""
        op += f" {{schedule = #tensorcore.schedule<{schedule}>}}" if schedule else ""
        clauses = dict(arrays)
        *inputs, output = map(clauses.pop, ("query", "key", "value", "output"))
        factor = None if scale is None else Scalar(self, "", "f32").like(scale)
        self.write(op, inputs, output, clauses)
        if factor:
            self._lines.append(f"  scale({factor.name})")

    def _region(
        self, clause: str, kind: str, region: Region, unused: list[str], dtype: str
    ) -> None:
        extras = [extra for extra, _ in region.extras]
        if extras:
            maps = ", ".join(_affine_map(region.loops, own) for _, own in region.extras)
            self._lines.append(f"  {clause}({_list(extras)}) maps [{maps}]")
        dtypes = [region.dtype, *(extra.dtype for extra in extras), *unused]
        scalars = [Scalar(self, f"%x{index}", own) for index, own in enumerate(dtypes)]
        block = ", ".join(f"{x.name}: {x.dtype}" for x in scalars)
        self._lines.append(f"  {kind} {{ ^bb0({block}):")
        result = region.body(*scalars[: 1 + len(extras)]).to(dtype)
        self._lines.append(f"tensorcore.yield {result.name} : {dtype} }}")

    def generic(
        self,
        inputs: Sequence[Tensor],
        init: Tensor,
        indices: Sequence[Sequence[str]],
        body: Body,
    ) -> Tensor:
        """`indices` are those of each input and of `init`. A letter is a loop."""
        loops = sorted({x for own in indices for x in own if x.isalpha()})
        maps = ", ".join(_affine_map(loops, own) for own in indices)
        kinds = [
            '"parallel"' if loop in indices[-1] else '"reduction"' for loop in loops
        ]
        scalars = [
            Scalar(self, f"%x{index}", tensor.dtype)
            for index, tensor in enumerate([*inputs, init])
        ]
        name = self.assign(
            f"linalg.generic {{indexing_maps = [{maps}], "
            f"iterator_types = [{', '.join(kinds)}]}} "
            f"ins({_list(inputs)}) outs({_list([init])}) {{\n"
            f"^bb0({', '.join(f'{x.name}: {x.dtype}' for x in scalars)}):"
        )
        result = body(*scalars).to(init.dtype)
        self._lines.append(
            f"linalg.yield {result.name} : {init.dtype} }} -> {init.type}"
        )
        return Tensor(name, init.shape, init.dtype)

    def map(self, body: Body, dtype: str, *inputs: Tensor) -> Tensor:
        """The first input has the result's shape, and the others are broadcast."""
        shape = inputs[0].shape
        loops = "abcdefgh"[: len(shape)]
        indices = [
            [
                loop if size == whole else "0"
                for loop, size, whole in zip(
                    loops[::-1], tensor.shape[::-1], shape[::-1], strict=False
                )
            ][::-1]
            for tensor in inputs
        ]
        return self.generic(
            inputs,
            self.empty(shape, dtype),
            [*indices, loops],
            lambda *scalars: body(*scalars[:-1]),
        )

    def reduce(self, op: str, x: Tensor, start: float, dim: int = -1) -> Tensor:
        """The reduced dimension stays, with a size of 1."""
        loops = list("abcdefgh"[: len(x.shape)])
        kept, shape = loops.copy(), list(x.shape)
        kept[dim], shape[dim] = "0", 1
        init = self.full(tuple(shape), x.dtype, start)
        return self.generic([x], init, [loops, kept], lambda a, b: a.apply(op, b))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        shape = tuple(x.shape[dim] for dim in order)
        text = (
            f"linalg.transpose ins({_list([x])}) "
            f"outs({_list([self.empty(shape, x.dtype)])}) permutation = {list(order)}"
        )
        return Tensor(self.assign(text), shape, x.dtype)

    def reshape(
        self, x: Tensor, groups: Sequence[Sequence[int]], shape: Sizes
    ) -> Tensor:
        op, sizes = "collapse", ""
        if len(shape) > len(x.shape):
            op, sizes = "expand", f"output_shape {self._sizes(shape)}"
        lists = [list(group) for group in groups]
        text = f"tensor.{op}_shape {x.name} {lists} {sizes} : {x.type} into"
        return self.op(text, shape, x.dtype)

    def columns(self, x: Tensor, start: int, count: int) -> Tensor:
        shape, rank = (*x.shape[:-1], count), len(x.shape)
        place = f"{[0] * (rank - 1) + [start]} {self._sizes(shape)} {[1] * rank}"
        text = f"tensor.extract_slice {x.name}{place} : {x.type} to"
        return self.op(text, shape, x.dtype)

    def softmax(self, x: Tensor) -> Tensor:
        outs = _list([self.empty(x.shape, x.dtype)])
        dim = len(x.shape) - 1
        text = f"linalg.softmax dimension({dim}) ins({_list([x])}) outs({outs}) ->"
        return self.op(text, x.shape, x.dtype)

    def layer_norm(self, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        share = 1 / (x.shape[-1] or 1)
        wide = self.map(lambda a: a, "f32", x)
        total = self.reduce("arith.addf", wide, 0)
        centred = self.map(lambda a, t: a - t * share, "f32", wide, total)
        squares = self.reduce(
            "arith.addf", self.map(lambda a: a * a, "f32", centred), 0
        )
        factor = self.map(
            lambda s: (s * share + 1e-5).apply("math.rsqrt"), "f32", squares
        )
        return self.map(
            lambda a, f, g, h: a * f * g.to("f32") + h.to("f32"),
            x.dtype,
            *(centred, factor, scale, shift),
        )

    def _declare(self, argument: Tensor) -> str:
        text = f"{argument.name}: {argument.type}"
        ranges = ", ".join(self._ranges.get(argument.name, []))
        return f"{text} {{tensorcore.ranges = [{ranges}]}}" if ranges else text

    def source(self, *results: Tensor) -> str:
        signature = ", ".join(map(self._declare, self._arguments))
        types = ", ".join(result.type for result in results)
        last = f"return {_list(results)}" if results else "return"
        body = "".join(f"  {line}\n" for line in [*self._lines, last])
        return f"func.func @{self._name}({signature}) -> ({types}) {{\n{body}}}\n"
