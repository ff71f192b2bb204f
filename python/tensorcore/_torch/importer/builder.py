"""Emits the `tensor` and `linalg` ops that every translation is made of."""

import functools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from tensorcore._ir import Block, FunctionBuilder, Scalar, ShapedType, affine_map
from tensorcore._torch.graph.sizes import Size, canonical, static
from tensorcore._torch.importer import scalars
from tensorcore._torch.importer.values import Array, Tensor, common_order, match_dims
from tensorcore._torch.settings import Settings


def listed(items: Iterable[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


def operands(keyword: str, *arrays: Array) -> str:
    """A clause such as "ins(%a, %b : A, B)", which is empty without arrays."""
    names, types = (x.name for x in arrays), (x.type for x in arrays)
    return f"{keyword}({', '.join(names)} : {', '.join(types)})" if arrays else ""


def projection(loops: Sequence[int], dims: Iterable[int]) -> str:
    """The map from an op's loops to an array. Both are lists of dimensions."""
    names = [f"d{loop}" for loop in range(len(loops))]
    return affine_map(names, [names[loops.index(dim)] for dim in dims])


class Body(Block):
    """The body of a `linalg.generic`, whose loops are dimensions of a `Tensor`."""

    def __init__(self, loops: Sequence[int]) -> None:
        super().__init__()
        self._loops = loops

    def index(self, dim: int) -> Scalar:
        return self.scalar(f"linalg.index {self._loops.index(dim)} : index", "index")


class Builder:
    """A function on tensors under construction."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.function = FunctionBuilder("region")
        # The location of the ops that are emitted next.
        self.location = "unknown"
        # The symbolic sizes that the function takes as arguments, after its arrays.
        self.symbols: list[Size] = []
        # For the indices of a max pool, its offsets within the windows.
        self.window_offsets: dict[Array, Tensor] = {}
        self._body = self.function.body
        self._indices: dict[Size, Scalar] = {}
        self._holders: dict[Size, tuple[Array, int]] = {}
        self._reshapes: dict[tuple[Array, tuple[Size, ...]], Array] = {}

    def argument(
        self, sizes: Sequence[Size], dtype: str, memref: str = "", written: bool = False
    ) -> Array:
        """Adds an argument, which is a tensor unless a `memref` type is given."""
        tensor = ShapedType(tuple(map(static, sizes)), dtype)
        name = argument = self._body.add_argument(memref or tensor)
        if memref:
            name = self._body.define(
                f"bufferization.to_tensor {name} restrict{' writable' * written} "
                f": {memref} to {tensor}"
            )
        array = Array(name, tuple(sizes), dtype, memory=argument * written)
        for dim, size in enumerate(sizes):
            self._holders.setdefault(canonical(size), (array, dim))
        return array

    def index(self, size: Size) -> Scalar:
        """A size as a value. It is read off an array where that is possible."""
        if isinstance(size, int):
            return self._body.constant(size, "index")
        if size not in self._indices:
            self._indices[size] = self._evaluate(size)
        return self._indices[size]

    def _evaluate(self, size: Any) -> Scalar:
        if holder := self._holders.get(canonical(size)):
            array, dim = holder
            op = f"tensor.dim {array.name}, {self.index(dim).name} : {array.type}"
            return self._body.scalar(op, "index")
        if size.is_Integer:
            return self.index(int(size))
        if size.is_Pow and size.exp.is_Integer and size.exp > 0:
            op, terms = "mul", [size.base] * int(size.exp)
        elif (size.is_Add or size.is_Mul) and all(x.is_integer for x in size.args):
            op, terms = "add" if size.is_Add else "mul", size.args
        else:
            self.symbols.append(size)
            return self._body.argument("index")
        return functools.reduce(lambda x, y: x.apply(op, y), map(self.index, terms))

    def mixed(self, sizes: Iterable[Size]) -> str:
        """A list of literals and values, as slices and pads take."""
        return listed(n if isinstance(n, int) else self.index(n).name for n in sizes)

    def number(self, block: Block, number: Any, dtype: str) -> Scalar:
        """A Python number or a symbolic integer, as a value in `block`."""
        if isinstance(number, int | float):
            return scalars.constant(block, number, dtype)
        value = Scalar(block, self.index(number).name, "index")
        return scalars.cast(value.to("i64"), dtype, exact=True)

    def scalar(self, number: Any, dtype: str) -> Scalar:
        return self.number(self._body, number, dtype)

    def define(self, op: str, *likes: Array, memory: str = "") -> list[Array]:
        """Appends an op whose results have the types of `likes`."""
        position = len(self._body.ops) + 1
        names = [f"%t{position}_{index}" for index in range(len(likes))]
        head = f"{', '.join(names)} = " if likes else ""
        self._body.append(f"{head}{op} loc({self.location})")
        return [
            Array(name, like.sizes, like.dtype, position, memory)
            for name, like in zip(names, likes, strict=True)
        ]

    def derive(self, op: str, source: Array, sizes: Iterable[Size]) -> Array:
        """Appends an op that may share memory with `source`, and ends in its type."""
        like = Array("", tuple(sizes), source.dtype)
        return self.define(f"{op} {like.type}", like, memory=source.memory)[0]

    def empty(self, sizes: Iterable[Size], dtype: str) -> Array:
        like = Array("", tuple(sizes), dtype)
        dynamic = [self.index(n).name for n in like.sizes if not isinstance(n, int)]
        return self.define(f"tensor.empty({', '.join(dynamic)}) : {like.type}", like)[0]

    def fill(self, number: Any, sizes: Iterable[Size], dtype: str) -> Array:
        empty, value = self.empty(sizes, dtype), self.scalar(number, dtype)
        op = f"linalg.fill ins({value.name} : {dtype}) outs({empty}) -> {empty.type}"
        return self.define(op, empty)[0]

    def reshape(self, array: Array, sizes: tuple[Size, ...]) -> Array:
        if array.sizes == sizes:
            return array
        if (array, sizes) not in self._reshapes:
            self._reshapes[array, sizes] = self._reshape(array, sizes)
        return self._reshapes[array, sizes]

    def _reshape(self, array: Array, sizes: tuple[Size, ...]) -> Array:
        runs = match_dims(array.sizes, sizes) if array.sizes and sizes else []
        if len(runs) < len(array.sizes):
            groups = listed(listed(old) for old, _ in runs)
            merged = [math.prod(array.sizes[d] for d in old) for old, _ in runs]
            op = f"tensor.collapse_shape {array.name} {groups} : {array.type} into"
            array = self.derive(op, array, merged)
        if len(runs) < len(sizes):
            groups = listed(listed(new) for _, new in runs)
            op = (
                f"tensor.expand_shape {array.name} {groups} "
                f"output_shape {self.mixed(sizes)} : {array.type} into"
            )
            array = self.derive(op, array, sizes)
        return array

    def _copy(self, op: str, array: Array, sizes: Iterable[Size], dims: str) -> Array:
        empty = self.empty(sizes, array.dtype)
        # The pipeline may turn a transpose into strides.
        memory = array.memory if op == "transpose" else ""
        op = f"linalg.{op} ins({array}) outs({empty}) {dims}"
        return self.define(op, empty, memory=memory)[0]

    def arrange(self, tensor: Tensor, dims: Iterable[int] | None = None) -> Array:
        """The array whose dimensions are `dims` of `tensor`, or all in their order.

        `dims` may leave out dimensions along which no elements differ.
        """
        dims = list(range(tensor.rank) if dims is None else dims)
        if not isinstance(tensor.source, Array):
            return self.fill(tensor.source, tensor.sizes(dims), tensor.dtype)
        kept = stored = [dim for dim in dims if not tensor.is_broadcast(dim)]
        if tuple(dim for dim in dims if dim in tensor.order) != tensor.order:
            stored = tensor.place(kept)
        array = self.reshape(tensor.source, tensor.sizes(stored))
        if stored != kept:
            order = f"permutation = {listed(map(stored.index, kept))}"
            array = self._copy("transpose", array, tensor.sizes(kept), order)
        if kept != dims:
            added = listed(at for at, dim in enumerate(dims) if dim not in kept)
            sizes = tensor.sizes(dims)
            array = self._copy("broadcast", array, sizes, f"dimensions = {added}")
        return array

    def generic(
        self,
        body: Body,
        result: Scalar,
        inputs: Sequence[tuple[Array, Sequence[int]]],
        output: tuple[Array, Sequence[int]],
        loops: Sequence[int],
    ) -> Array:
        """Each array comes with its dimensions. Loops that `output` lacks reduce."""
        maps = listed(projection(loops, dims) for _, dims in (*inputs, output))
        kinds = listed('"parallel"' if d in output[1] else '"reduction"' for d in loops)
        op = (
            f"linalg.generic {{indexing_maps = {maps}, iterator_types = {kinds}}} "
            f"{operands('ins', *(x for x, _ in inputs))} outs({output[0]}) "
            f"{body.region('linalg.yield', [result])} -> {output[0].type}"
        )
        return self.define(op, output[0])[0]

    def element(
        self,
        block: Block,
        tensor: Tensor,
        loops: Sequence[int],
        inputs: list[tuple[Array, Sequence[int]]],
    ) -> Scalar:
        """An element of `tensor` in `block`. Its array is appended to `inputs`."""
        if not isinstance(tensor.source, Array):
            return self.number(block, tensor.source, tensor.dtype)
        is_whole = tensor.order == tuple(d for d in loops if tensor.shape[d] != 1)
        dims = loops if is_whole else tensor.order
        inputs.append((self.arrange(tensor, dims), dims))
        return block.argument(tensor.dtype)

    def map(
        self,
        compute: Callable[..., Scalar],
        tensors: Sequence[Tensor],
        shape: Sequence[Size],
        *,
        indexed: Collection[int] = (),
        order: Sequence[int] | None = None,
    ) -> Tensor:
        """Computes `compute(body, *elements)` of tensors that broadcast to `shape`.

        The body may ask for its index along the dimensions in `indexed`. Along any
        other dimension that all tensors broadcast, the result is broadcast too.
        """
        tensors = [tensor.expand(shape) for tensor in tensors]
        varying = set(indexed).union(*(tensor.order for tensor in tensors))
        loops = [d for d in order or range(len(shape)) if d in varying or shape[d] == 1]
        if order is None:
            loops = common_order(tensors, loops)
        body = Body(loops)
        inputs: list[tuple[Array, Sequence[int]]] = []
        result = compute(body, *(self.element(body, x, loops, inputs) for x in tensors))
        body.argument(result.dtype)
        empty = self.empty((shape[dim] for dim in loops), result.dtype)
        array = self.generic(body, result, inputs, (empty, loops), loops)
        return Tensor.of(array, shape, loops)

    def convert(self, tensor: Tensor, dtype: str, *, exact: bool = False) -> Tensor:
        if tensor.dtype == dtype:
            return tensor
        return self.map(
            lambda _, x: scalars.cast(x, dtype, exact=exact), [tensor], tensor.shape
        )
