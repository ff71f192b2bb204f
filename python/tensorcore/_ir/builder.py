"""The MLIR of functions of our ops on memrefs."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from tensorcore._ir.types import Array, Sizes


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


def affine_map(loops: Sequence[str], indices: Sequence[str]) -> str:
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(indices)})>"


def operand_list(tensors: Sequence[Tensor]) -> str:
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
        self._lines.append(
            f"{op} ins({operand_list(inputs)}) outs({operand_list([result])})"
        )
        self._lines += [f"  {name}({operand_list([x])})" for name, x in clauses.items()]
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
            maps = ", ".join(affine_map(region.loops, own) for _, own in region.extras)
            self._lines.append(f"  {clause}({operand_list(extras)}) maps [{maps}]")
        dtypes = [region.dtype, *(extra.dtype for extra in extras), *unused]
        scalars = [Scalar(self, f"%x{index}", own) for index, own in enumerate(dtypes)]
        block = ", ".join(f"{x.name}: {x.dtype}" for x in scalars)
        self._lines.append(f"  {kind} {{ ^bb0({block}):")
        result = region.body(*scalars[: 1 + len(extras)]).to(dtype)
        self._lines.append(f"tensorcore.yield {result.name} : {dtype} }}")

    def _declare(self, argument: Tensor) -> str:
        text = f"{argument.name}: {argument.type}"
        ranges = ", ".join(self._ranges.get(argument.name, []))
        return f"{text} {{tensorcore.ranges = [{ranges}]}}" if ranges else text

    def source(self, *results: Tensor) -> str:
        signature = ", ".join(map(self._declare, self._arguments))
        types = ", ".join(result.type for result in results)
        last = f"return {operand_list(results)}" if results else "return"
        body = "".join(f"  {line}\n" for line in [*self._lines, last])
        return f"func.func @{self._name}({signature}) -> ({types}) {{\n{body}}}\n"
