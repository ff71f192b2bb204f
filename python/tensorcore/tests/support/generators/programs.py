"""Programs of tensor and linalg ops of any rank, with NumPy's results.

Each size, offset and pad is spelled at random as a literal, a constant, an argument or
a `tensor.dim`, since the compiler's folds tell these apart.
"""

import math
import random
from dataclasses import dataclass

import numpy

from tensorcore._ir import DTYPES
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import rounded

_BITS = {"i8": 8, "i32": 32, "i64": 64, "f16": 16, "bf16": 16, "f32": 32, "f64": 64}


def is_float(dtype):
    return "f" in dtype


def convert(values, dtype):
    values = numpy.asarray(values, "float64")
    if is_float(dtype):
        return numpy.asarray(rounded(values, dtype), "float64")
    half = 2.0 ** min(_BITS[dtype] - 1, 40)
    return (values + half) % (2 * half) - half


def literal(value, dtype):
    if not is_float(dtype):
        return str(int(value))
    if math.isfinite(value):
        return repr(float(value))
    return hex(numpy.array(value, DTYPES[dtype]).view(f"uint{_BITS[dtype]}").item())


def join(items):
    return ", ".join(map(str, items))


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor, or if `dynamic` is None a scalar with its value in each iteration."""

    name: str
    dtype: str
    values: numpy.ndarray
    dynamic: tuple | None = None

    @property
    def shape(self):
        return self.values.shape

    @property
    def type(self):
        if self.dynamic is None:
            return self.dtype
        sizes = zip(self.shape, self.dynamic, strict=True)
        return (
            f"tensor<{''.join('?x' if d else f'{n}x' for n, d in sizes)}{self.dtype}>"
        )

    def __str__(self):
        return self.name


def typed(values):
    return f"{join(values)} : {join(value.type for value in values)}"


_FUNCTIONS = {
    "add": (numpy.add, "addf", "addi"),
    "sub": (numpy.subtract, "subf", "subi"),
    "mul": (numpy.multiply, "mulf", "muli"),
    "max": (numpy.maximum, "maximumf", "maxsi"),
    "min": (numpy.minimum, "minimumf", "minsi"),
    "rem": (numpy.fmod, "remf", "remsi"),
}


class Program:
    def __init__(self, seed, dynamic):
        """`dynamic` is the probability that a size in a type is dynamic."""
        self.random, self.dynamic = random.Random(seed), dynamic
        self.arguments, self.lines, self._names = [], [], 0

    def chance(self, probability):
        return self.random.random() < probability

    def value(self, dtype, values, dynamic=None):
        self._names += 1
        dynamic = None if dynamic is None else tuple(map(bool, dynamic))
        return Value(f"%v{self._names}", dtype, numpy.asarray(values), dynamic)

    def emit(self, text, dtype, values, dynamic=None):
        """Appends an op. In `text`, @ stands for the result's type."""
        result = self.value(dtype, values, dynamic)
        self.lines.append(f"{result} = {text.replace('@', result.type)}")
        return result

    def call(self, results, **fields):
        signature = join(f"{x}: {x.type}" for x in self.arguments)
        body = "".join(f"  {line}\n" for line in self.lines)
        source = (
            f"func.func @f({signature}) -> ({join(x.type for x in results)}) {{\n"
            f"{body}  return {typed(results)}\n}}\n"
        )
        inputs = [
            x.values.item() if x.dynamic is None else x.values for x in self.arguments
        ]
        return Call(source, inputs, [x.values for x in results], **fields)

    # Scalars, and elementwise ops on tensors.

    def constant(self, value, dtype):
        return self.emit(f"arith.constant {literal(value, dtype)} : @", dtype, value)

    def apply(self, name, x, y):
        function, real, whole = _FUNCTIONS[name]
        y = y if isinstance(y, Value) else self.constant(y, x.dtype)
        with numpy.errstate(invalid="ignore"):
            values = convert(function(x.values, y.values), x.dtype)
        op = real if is_float(x.dtype) else whole
        return self.emit(f"arith.{op} {x}, {y} : @", x.dtype, values, x.dynamic)

    def greater(self, x, y):
        op = "cmpf ogt" if is_float(x.dtype) else "cmpi sgt"
        return self.emit(f"arith.{op}, {x}, {y} : {x.type}", "i1", x.values > y.values)

    def select(self, condition, x, y):
        values = numpy.where(condition.values, x.values, y.values)
        return self.emit(f"arith.select {condition}, {x}, {y} : @", x.dtype, values)

    def to(self, x, dtype):
        if x.dtype == dtype:
            return x
        if x.dtype == "index" and dtype != "i64":
            return self.to(self.to(x, "i64"), dtype)
        if {x.dtype, dtype} in ({"f16", "bf16"}, {"f64", "bf16"}):
            return self.to(self.to(x, "f32"), dtype)
        if "index" in (x.dtype, dtype):
            return self.emit(f"arith.index_cast {x} : {x.type} to @", dtype, x.values)
        if is_float(x.dtype) and not is_float(dtype):
            # The conversion is undefined for a NaN and for values out of range.
            x, low = self.apply("rem", x, 100), self.constant(-100, x.dtype)
            x = self.select(self.greater(x, low), x, low)
        widens = _BITS[dtype] > _BITS[x.dtype]
        op = {
            (True, True): "extf" if widens else "truncf",
            (True, False): "fptosi",
            (False, True): "sitofp",
            (False, False): "extsi" if widens else "trunci",
        }[is_float(x.dtype), is_float(dtype)]
        text = f"arith.{op} {x} : {x.type} to @"
        return self.emit(text, dtype, convert(x.values, dtype))

    # Sizes.

    def index(self, number, like=()):
        """Returns `number` as an index, perhaps as a size of a tensor in `like`."""
        for x in like:
            if number in x.shape and self.chance(0.8):
                dim = self.constant(x.shape.index(number), "index")
                return self.emit(f"tensor.dim {x}, {dim} : {x.type}", "index", number)
        if self.chance(0.3):
            return self.constant(number, "index")
        self.arguments.append(self.value("index", number))
        return self.arguments[-1]

    def spell(self, numbers, dynamic=None, like=()):
        dynamic = self.some(numbers, 0.5) if dynamic is None else dynamic
        pairs = zip(numbers, dynamic, strict=True)
        return f"[{join(self.index(n, like) if d else n for n, d in pairs)}]"

    def some(self, items, share=1):
        """Draws which of the items are dynamic."""
        return [self.chance(self.dynamic * share) for _ in items]

    # Tensors.

    def argument(self, values, dtype, dynamic=None):
        dynamic = self.some(values.shape) if dynamic is None else dynamic
        self.arguments.append(self.value(dtype, convert(values, dtype), dynamic))
        return self.arguments[-1]

    def dense(self, values, dtype):
        def spell(part):
            return f"[{join(map(spell, part))}]" if part.ndim else literal(part, dtype)

        text = f"arith.constant dense<{spell(values) if values.size else ''}> : @"
        return self.emit(text, dtype, values, [False] * values.ndim)

    def empty(self, shape, dtype, dynamic=None, like=()):
        dynamic = self.some(shape) if dynamic is None else dynamic
        sizes = [self.index(n, like) for n, d in zip(shape, dynamic, strict=True) if d]
        text = f"tensor.empty({join(sizes)}) : @"
        return self.emit(text, dtype, numpy.full(shape, numpy.nan), dynamic)

    def fill(self, shape, dtype, value, like=()):
        empty, scalar = self.empty(shape, dtype, like=like), self.constant(value, dtype)
        text = f"linalg.fill ins({typed([scalar])}) outs({typed([empty])}) -> @"
        return self.emit(text, dtype, numpy.full(shape, float(value)), empty.dynamic)

    def cast(self, x, dynamic):
        return self.emit(f"tensor.cast {x} : {x.type} to @", x.dtype, x.values, dynamic)

    def transpose(self, x, order):
        values, dynamic = x.values.transpose(order), [x.dynamic[d] for d in order]
        empty = self.empty(values.shape, x.dtype, dynamic, [x])
        text = f"linalg.transpose ins({typed([x])}) outs({typed([empty])}) "
        return self.emit(f"{text}permutation = {order}", x.dtype, values, dynamic)

    def broadcast(self, x, dim, size):
        values = numpy.repeat(numpy.expand_dims(x.values, dim), size, dim)
        dynamic = [*x.dynamic[:dim], self.chance(self.dynamic), *x.dynamic[dim:]]
        empty = self.empty(values.shape, x.dtype, dynamic, [x])
        text = f"linalg.broadcast ins({typed([x])}) outs({typed([empty])}) "
        return self.emit(f"{text}dimensions = [{dim}]", x.dtype, values, dynamic)

    def collapse(self, x, groups):
        shape = [math.prod(x.shape[d] for d in group) for group in groups]
        dynamic = [any(x.dynamic[d] for d in group) for group in groups]
        text = f"tensor.collapse_shape {x} {groups} : {x.type} into @"
        return self.emit(text, x.dtype, x.values.reshape(shape), dynamic)

    def expand(self, x, parts):
        """Reshapes `x`. `parts` has the sizes that each dimension splits into."""
        shape, dynamic, groups = [], [], []
        for sizes, is_open in zip(parts, x.dynamic, strict=True):
            groups.append([len(shape) + i for i in range(len(sizes))])
            shape += sizes
            flags = [is_open and self.chance(0.4) for _ in sizes]
            flags[self.random.randrange(len(sizes))] = is_open
            dynamic += flags
        text = f"tensor.expand_shape {x} {groups} output_shape "
        text += f"{self.spell(shape, dynamic, [x])} : {x.type} into @"
        return self.emit(text, x.dtype, x.values.reshape(shape), dynamic)

    def _place(self, runs, dynamic, like):
        """Spells a slice's offsets, sizes and strides, from a range per dimension."""
        # MLIR refuses a literal offset at the end, where an empty part may start.
        flags = [
            flag or not run for flag, run in zip(self.some(runs), runs, strict=True)
        ]
        offsets = self.spell([run.start for run in runs], flags)
        sizes = self.spell([len(run) for run in runs], dynamic, like)
        return f"{offsets} {sizes} {self.spell([run.step for run in runs])}"

    def slice(self, x, runs, dropped=()):
        dynamic = [f and d not in dropped for d, f in enumerate(self.some(runs))]
        text = f"tensor.extract_slice {x}{self._place(runs, dynamic, [x])} : {x.type}"
        values = x.values[numpy.ix_(*runs)].squeeze(tuple(dropped))
        kept = [flag for dim, flag in enumerate(dynamic) if dim not in dropped]
        return self.emit(f"{text} to @", x.dtype, values, kept)

    def insert(self, part, x, runs, dropped=()):
        flags = iter(part.dynamic)
        dynamic = [dim not in dropped and next(flags) for dim in range(len(runs))]
        values = x.values.copy()
        values[numpy.ix_(*runs)] = part.values.reshape([len(run) for run in runs])
        place = self._place(runs, dynamic, [part])
        text = f"tensor.insert_slice {part} into {x}{place} : {part.type} into @"
        return self.emit(text, x.dtype, values, x.dynamic)

    def pad(self, x, low, high, value=None):
        """Pads `x`, or crops it by a negative width.

        With no `value`, each padding element holds its own first index.
        """
        shape = [sum(sizes) for sizes in zip(low, x.shape, high, strict=True)]
        flags = self.some(low, 0.4), self.some(high, 0.4)
        widths = f"low{self.spell(low, flags[0])} high{self.spell(high, flags[1])}"
        dynamic = [
            any(own) and self.chance(0.8) for own in zip(x.dynamic, *flags, strict=True)
        ]
        grid = numpy.indices(shape)
        at = [self.value("index", index) for index in grid]
        outer, self.lines = self.lines, []
        padding = self.to(at[0], x.dtype) if value is None else None
        padding = padding or self.constant(value, x.dtype)
        inner, self.lines = self.lines, outer

        values = numpy.array(numpy.broadcast_to(padding.values, shape), "float64")
        source = [index - before for index, before in zip(grid, low, strict=True)]
        inside = numpy.all(
            [(i >= 0) & (i < n) for i, n in zip(source, x.shape, strict=True)], 0
        )
        values[inside] = x.values[tuple(index[inside] for index in source)]
        text = (
            f"tensor.pad {x} {widths} {{ ^bb0({join(f'{i}: index' for i in at)}): "
            f"{' '.join(inner)} tensor.yield {typed([padding])} }} : {x.type} to @"
        )
        return self.emit(text, x.dtype, values, dynamic)

    def concat(self, parts, dim):
        values = numpy.concatenate([part.values for part in parts], dim)
        dynamic = [
            (any if d == dim else all)(part.dynamic[d] for part in parts)
            for d in range(values.ndim)
        ]
        text = f"tensor.concat dim({dim}) {join(parts)} : "
        text += f"({join(part.type for part in parts)}) -> @"
        return self.emit(text, parts[0].dtype, values, dynamic)

    def branch(self, taken, build):
        """Appends an `scf.if`. `build` makes each side, and always gives one type."""
        self.arguments.append(self.value("i32", int(taken)))
        condition = self.greater(self.arguments[-1], self.constant(0, "i32"))
        outer, sides, results = self.lines, [], []
        for _ in range(2):
            self.lines = []
            results.append(build())
            sides.append("\n  ".join([*self.lines, f"scf.yield {typed(results[-1:])}"]))
        self.lines, result = outer, results[not taken]
        text = f"scf.if {condition} -> @ {{\n  {sides[0]} }} else {{\n  {sides[1]} }}"
        return self.emit(text, result.dtype, result.values, result.dynamic)

    def generic(self, sizes, inputs, outputs, body):
        """Appends a `linalg.generic` with the loops d0, d1 and so on.

        Each operand is a pair of a tensor and its indices. `body` takes a function that
        gives a loop's index, and then the elements. It is emitted once, and evaluated
        for each iteration of the reduction loops.
        """
        loops = [f"d{loop}" for loop in range(len(sizes))]
        reduced = [d for d in loops if d not in " ".join(outputs[0][1]).split()]
        operands = [*inputs, *outputs]
        results = [x.values.astype("float64") for x, _ in outputs]
        arrays = [*(x.values for x, _ in inputs), *results]
        outer, state = self.lines, self.random.getstate()

        def step(fixed):
            self.lines = []
            self.random.setstate(state)
            free = [1 if d in reduced else n for d, n in zip(loops, sizes, strict=True)]
            grid = dict(zip(loops, numpy.indices(free), strict=True))
            grid |= {d: grid[d] + i for d, i in zip(reduced, fixed, strict=True)}
            zero = numpy.zeros(free, int)
            places = [tuple(eval(i, grid) + zero for i in own) for _, own in operands]
            elements = [
                self.value(x.dtype, array[place] if math.prod(sizes) else zero)
                for (x, _), array, place in zip(operands, arrays, places, strict=True)
            ]

            def index(loop):
                return self.emit(f"linalg.index {loop} : @", "index", grid[f"d{loop}"])

            yields = body(index, *elements)
            if math.prod(sizes):
                written = zip(results, places[len(inputs) :], yields, strict=True)
                for result, place, new in written:
                    result[place] = (new.values + zero).reshape(free if place else ())
            return elements, yields

        counts = [max(1, sizes[loops.index(loop)]) for loop in reduced]
        for fixed in numpy.ndindex(*counts):
            elements, yields = step(fixed)
        inner, self.lines = self.lines, outer

        maps = (f"affine_map<({join(loops)}) -> ({join(own)})>" for _, own in operands)
        kinds = ('"reduction"' if d in reduced else '"parallel"' for d in loops)
        made = [
            self.value(x.dtype, values, x.dynamic)
            for (x, _), values in zip(outputs, results, strict=True)
        ]
        ins = f"ins({typed([x for x, _ in inputs])}) " if inputs else ""
        self.lines += [
            f"{join(made)} = linalg.generic {{indexing_maps = [{join(maps)}], "
            f"iterator_types = [{join(kinds)}]}}",
            f"    {ins}outs({typed([x for x, _ in outputs])}) {{",
            f"^bb0({join(f'{x}: {x.type}' for x in elements)}):",
            *(f"  {line}" for line in [*inner, f"linalg.yield {typed(yields)}"]),
            f"}} -> ({join(x.type for x in made)})",
        ]
        return made
