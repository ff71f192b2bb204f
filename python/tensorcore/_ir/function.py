"""A `func.func` under construction."""

from tensorcore._ir.attributes import attribute_dict
from tensorcore._ir.block import Block, ShapedValue
from tensorcore._ir.types import ShapedType, Sizes


class FunctionBuilder:
    """Collects a function's arguments and ops. Arguments may be added at any time."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.body = Block(depth=0)
        self._arguments: list[ShapedValue] = []
        self._ranges: dict[str, list[str]] = {}

    def argument(self, type: ShapedType) -> ShapedValue:
        self._arguments.append(ShapedValue(self.body.add_argument(type), type))
        return self._arguments[-1]

    def bound(self, argument: ShapedValue, dim: int, sizes: range) -> None:
        """Declares the sizes that a dynamic dimension of an argument may have."""
        self._ranges.setdefault(argument.name, []).append(
            f"#tensorcore.range<dim = {dim}, min = {sizes[0]}, max = {sizes[-1]}>"
        )

    def dynamic_size(self) -> str:
        """Reads the first dynamic size among the arguments, and returns its name.

        Later calls reuse the value. The name is empty if all shapes are static.
        """
        dynamic = next((x for x in self._arguments if None in x.shape), None)
        if dynamic is None:
            return ""
        dim = self.body.constant(dynamic.shape.index(None), "index")
        op = "tensor.dim" if dynamic.type.strides is None else "memref.dim"
        text = f"{op} {dynamic.name}, {dim.name} : {dynamic.type}"
        return self.body.scalar(text, "index").name

    def alloc(self, shape: Sizes, dtype: str) -> ShapedValue:
        """Allocates a row-major memref, whose dynamic sizes equal `dynamic_size`."""
        strides: list[int | None] = [1]
        for size in shape[:0:-1]:
            strides.insert(0, strides[0] * size if strides[0] and size else None)
        strided = ShapedType(shape, dtype, tuple(strides))
        identity = f"memref<{strided.shape_and_dtype}>"
        sizes = ", ".join(self.dynamic_size() for size in shape if size is None)
        memory = self.body.define(f"memref.alloc({sizes}) : {identity}")
        cast = self.body.define(f"memref.cast {memory} : {identity} to {strided}")
        return ShapedValue(cast, strided)

    def source(self, *results: ShapedValue) -> str:
        """The text of the function, which returns `results`."""
        arguments = []
        for name, type in self.body.arguments.items():
            ranges = ", ".join(self._ranges.get(name, []))
            attributes = {"tensorcore.ranges": f"[{ranges}]" if ranges else None}
            arguments.append(f"{name}: {type}{attribute_dict(attributes)}")
        types = ", ".join(str(result.type) for result in results)
        signature = f"@{self.name}({', '.join(arguments)}) -> ({types})"
        return f"func.func {signature} {{\n{self.body.text('return', results)}\n}}\n"
