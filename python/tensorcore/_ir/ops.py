"""The ops of the tensorcore dialect, on memrefs. Each appends itself to a function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tensorcore._ir.attributes import affine_map, attribute_dict
from tensorcore._ir.block import Block, Scalar, ShapedValue, operand_list
from tensorcore._ir.function import FunctionBuilder

# The extent of a block of fp8 values that share a scale, along K and along M or N.
SCALE_BLOCK = 128

# The clauses that an attention, or its gradient, must have, and their arrays.
_ATTENTION_CLAUSES = {"ins": ("query", "key", "value"), "outs": ("output",)}
_GRADIENT_CLAUSES = {
    "ins": ("query", "key", "value"),
    "forward": ("output", "lse"),
    "output_grad": ("output_grad",),
    "outs": ("query_grad", "key_grad", "value_grad"),
}

# An auxiliary input of a region, with its indices as affine expressions of the `dims`.
Extra = tuple[ShapedValue, Sequence[str]]


@dataclass(frozen=True)
class Region:
    """A scalar function that an op applies to each element.

    The block takes one element of each of the `extras`, among these arguments:

        prologue    the stored element of B, the extras
        epilogue    the accumulator, the extras, the old element of the first output
        scores      the score, its indices (batch, head, query, key), the extras
    """

    block: Block
    results: Sequence[Scalar]
    # The names of the dimensions that the region iterates over.
    dims: Sequence[str] = ()
    extras: Sequence[Extra] = ()

    def clauses(self, keyword: str, extras_keyword: str = "extras") -> list[str]:
        body = f"{keyword} {self.block.region('tensorcore.yield', self.results)}"
        if not self.extras:
            return [body]
        values = _operands(extras_keyword, *(value for value, _ in self.extras))
        maps = ", ".join(affine_map(self.dims, indices) for _, indices in self.extras)
        return [f"{values} maps [{maps}]", body]


def _operands(keyword: str, *values: ShapedValue) -> str:
    return f"{keyword}({operand_list(values)})"


def _append(function: FunctionBuilder, head: str, clauses: Sequence[str]) -> None:
    op = "\n".join([f"tensorcore.{head}", *clauses])
    function.body.append(op.replace("\n", "\n  "))


def contraction(
    function: FunctionBuilder,
    name: str,
    inputs: Sequence[ShapedValue],
    outputs: Sequence[ShapedValue],
    attributes: Mapping[str, object] = {},
    *,
    scales: Mapping[str, ShapedValue] = {},
    prologue: Region | None = None,
    epilogue: Region | None = None,
) -> None:
    """Appends the op `name`: "gemm", "conv" or one of their relatives.

    Each of the `outputs` takes one result of the epilogue. The keys of `scales` are
    the op's clauses, such as "scale_a".
    """
    clauses = [_operands("ins", *inputs), _operands("outs", outputs[0])]
    if outputs[1:]:
        clauses.append(_operands("also", *outputs[1:]))
    clauses += [_operands(keyword, scale) for keyword, scale in scales.items()]
    if prologue:
        clauses += prologue.clauses("prologue", "b_extras")
    if epilogue:
        clauses += epilogue.clauses("epilogue")
    _append(function, name + attribute_dict(attributes), clauses)


def attention(
    function: FunctionBuilder,
    operands: Mapping[str, ShapedValue],
    *,
    corner: str | None = None,
    window: int | None = None,
    scale: float | None = None,
    max_queries: int | None = None,
    dropout: float = 0,
    scores: Region | None = None,
    attributes: Mapping[str, object] = {},
) -> None:
    """Appends `tensorcore.attention` or its gradient. A `corner` makes it causal.

    The keys of `operands` are the names of the op's arrays, such as "query", "output"
    and "page_table". With an "output_grad", the op is the gradient.
    """
    main = _GRADIENT_CLAUSES if "output_grad" in operands else _ATTENTION_CLAUSES
    head = "attention_grad" if "output_grad" in operands else "attention"
    head += f" causal {corner}" if corner else ""
    head += f" window {window}" if window else ""
    optional = dict(operands)
    seed = optional.pop("seed", None)
    clauses = [_operands(x, *map(optional.pop, names)) for x, names in main.items()]
    clauses += [_operands(keyword, value) for keyword, value in optional.items()]
    if scale is not None:
        clauses.append(f"scale({function.body.constant(scale, 'f32').name})")
    if max_queries is not None:
        hint = function.body.constant(max_queries, "index")
        clauses.append(f"max_queries({hint.name})")
    if seed:
        rate = function.body.constant(dropout, "f32")
        clauses.append(f"dropout({rate.name}, {operand_list([seed])})")
    if scores:
        clauses += scores.clauses("scores")
    _append(function, head + attribute_dict(attributes), clauses)


def pack(function: FunctionBuilder, codes: ShapedValue, words: ShapedValue) -> None:
    """Appends `tensorcore.pack`, which packs 4-bit codes into 32-bit words."""
    _append(function, "pack", [_operands("ins", codes), _operands("outs", words)])
