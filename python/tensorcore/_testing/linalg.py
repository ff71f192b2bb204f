"""Builds the MLIR of functions of linalg ops on tensors."""

from collections.abc import Callable, Sequence

from tensorcore._ir import (
    Block,
    FunctionBuilder,
    Scalar,
    ShapedType,
    ShapedValue,
    Sizes,
    affine_map,
    operand_list,
)

Body = Callable[..., Scalar]


class LinalgGraph:
    """Builds a function on tensors. All of its dynamic sizes are equal."""

    def __init__(self) -> None:
        self._function = FunctionBuilder("graph")

    def argument(self, shape: Sizes, dtype: str) -> ShapedValue:
        return self._function.argument(ShapedType(shape, dtype))

    def constant(self, value: float, dtype: str) -> Scalar:
        return self._function.body.constant(value, dtype)

    def source(self, *results: ShapedValue) -> str:
        return self._function.source(*results)

    def op(self, text: str, shape: Sizes, dtype: str) -> ShapedValue:
        """Appends the op whose text is `text` followed by the result's type."""
        type = ShapedType(shape, dtype)
        return ShapedValue(self._function.body.define(f"{text} {type}"), type)

    def op_with_results(
        self, text: str, like: Sequence[ShapedValue]
    ) -> list[ShapedValue]:
        """The same for an op with a result of the type of each of `like`."""
        body = self._function.body
        names = [f"%r{len(body.ops)}_{index}" for index in range(len(like))]
        types = ", ".join(str(value.type) for value in like)
        body.append(f"{', '.join(names)} = {text} {types}")
        return [ShapedValue(n, v.type) for n, v in zip(names, like, strict=True)]

    def element(self, x: ShapedValue) -> str:
        """Reads the only element of an integer tensor, as an `index`."""
        body = self._function.body
        scalar = body.define(f"tensor.extract {x.name}[] : {x.type}")
        return body.define(f"arith.index_cast {scalar} : {x.dtype} to index")

    def _sizes(self, shape: Sizes) -> str:
        sizes = (self._function.dynamic_size() if n is None else str(n) for n in shape)
        return f"[{', '.join(sizes)}]"

    def empty(self, shape: Sizes, dtype: str) -> ShapedValue:
        sizes = ", ".join(self._function.dynamic_size() for n in shape if n is None)
        return self.op(f"tensor.empty({sizes}) :", shape, dtype)

    def full(self, shape: Sizes, dtype: str, value: float = 0) -> ShapedValue:
        scalar = self.constant(value, dtype).name
        outs = operand_list([self.empty(shape, dtype)])
        return self.op(
            f"linalg.fill ins({scalar} : {dtype}) outs({outs}) ->", shape, dtype
        )

    def named(
        self, op: str, inputs: Sequence[ShapedValue], init: ShapedValue
    ) -> ShapedValue:
        """Appends a destination-passing op. `op` is its name and any attributes."""
        text = f"{op} ins({operand_list(inputs)}) outs({operand_list([init])}) ->"
        return self.op(text, init.shape, init.dtype)

    def generic(
        self,
        inputs: Sequence[ShapedValue],
        init: ShapedValue,
        indices: Sequence[Sequence[str]],
        body: Body,
    ) -> ShapedValue:
        """Appends a `linalg.generic`.

        `indices` has an entry for each input and for `init`. Each letter is a loop.
        """
        loops = sorted({x for own in indices for x in own if x.isalpha()})
        maps = ", ".join(affine_map(loops, own) for own in indices)
        kinds = [
            '"parallel"' if loop in indices[-1] else '"reduction"' for loop in loops
        ]
        block = Block()
        scalars = [block.argument(tensor.dtype) for tensor in (*inputs, init)]
        result = body(*scalars).to(init.dtype)
        ins = f"ins({operand_list(inputs)}) " if inputs else ""
        text = (
            f"linalg.generic {{indexing_maps = [{maps}], "
            f"iterator_types = [{', '.join(kinds)}]}} "
            f"{ins}outs({operand_list([init])}) "
            f"{block.region('linalg.yield', [result])} ->"
        )
        return self.op(text, init.shape, init.dtype)

    def map(self, body: Body, dtype: str, *inputs: ShapedValue) -> ShapedValue:
        """Applies `body` elementwise. Later inputs broadcast to the first's shape."""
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

    def reduce(
        self, op: str, x: ShapedValue, start: float, dim: int = -1
    ) -> ShapedValue:
        """Reduces `x` along `dim`, which stays in the shape with a size of 1."""
        loops = list("abcdefgh"[: len(x.shape)])
        kept, shape = loops.copy(), list(x.shape)
        kept[dim], shape[dim] = "0", 1
        init = self.full(tuple(shape), x.dtype, start)
        return self.generic([x], init, [loops, kept], lambda a, b: a.apply(op, b))

    def transpose(self, x: ShapedValue, order: Sequence[int]) -> ShapedValue:
        shape = tuple(x.shape[dim] for dim in order)
        outs = operand_list([self.empty(shape, x.dtype)])
        text = (
            f"linalg.transpose ins({operand_list([x])}) "
            f"outs({outs}) permutation = {list(order)}"
        )
        return ShapedValue(self._function.body.define(text), ShapedType(shape, x.dtype))

    def reshape(
        self, x: ShapedValue, groups: Sequence[Sequence[int]], shape: Sizes
    ) -> ShapedValue:
        op, sizes = "collapse", ""
        if len(shape) > len(x.shape):
            op, sizes = "expand", f"output_shape {self._sizes(shape)}"
        lists = [list(group) for group in groups]
        text = f"tensor.{op}_shape {x.name} {lists} {sizes} : {x.type} into"
        return self.op(text, shape, x.dtype)

    def columns(self, x: ShapedValue, start: int, count: int) -> ShapedValue:
        shape, rank = (*x.shape[:-1], count), len(x.shape)
        place = f"{[0] * (rank - 1) + [start]} {self._sizes(shape)} {[1] * rank}"
        text = f"tensor.extract_slice {x.name}{place} : {x.type} to"
        return self.op(text, shape, x.dtype)

    def softmax(self, x: ShapedValue) -> ShapedValue:
        outs = operand_list([self.empty(x.shape, x.dtype)])
        dim = len(x.shape) - 1
        text = (
            f"linalg.softmax dimension({dim}) ins({operand_list([x])}) outs({outs}) ->"
        )
        return self.op(text, x.shape, x.dtype)

    def layer_norm(
        self, x: ShapedValue, scale: ShapedValue, shift: ShapedValue
    ) -> ShapedValue:
        share = 1 / (x.shape[-1] or 1)
        wide = self.map(lambda a: a, "f32", x)
        total = self.reduce("arith.addf", wide, 0)
        centered = self.map(lambda a, t: a - t * share, "f32", wide, total)
        squares = self.reduce(
            "arith.addf", self.map(lambda a: a * a, "f32", centered), 0
        )
        factor = self.map(
            lambda s: (s * share + 1e-5).apply("math.rsqrt"), "f32", squares
        )
        return self.map(
            lambda a, f, g, h: a * f * g.to("f32") + h.to("f32"),
            x.dtype,
            *(centered, factor, scale, shift),
        )
