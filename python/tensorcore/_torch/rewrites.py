"""Rewrites around partitioning, which leave less for an epilogue or let more join."""

import operator

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from tensorcore._torch.graph.nodes import (
    FMA,
    aten,
    call,
    erase_unused,
    is_pointwise,
    is_tensor,
    mutates,
    origin,
    steps_from_arguments,
    value,
)


def _only_user(node: Node, *targets: object) -> Node | None:
    user = next(iter(node.users)) if len(node.users) == 1 else None
    return user if user and user.target in targets and user.args[0] is node else None


def _norm_step(node: Node, target: object) -> Node | None:
    """The next op of an inference batch norm, if it is `target`."""
    user = _only_user(node, target)
    if user is None or origin(user) != "batch_norm" or not is_tensor(user.args[1]):
        return None
    return None if steps_from_arguments(user.args[1]) is None else user


def fold_batch_norm(graph: Graph, contraction: Node) -> None:
    """Makes `(x - mean) * factor * weight + bias` one multiply-add of two vectors."""
    # The terms may then cancel, which only a rounding to 16 bits hides.
    if value(contraction).dtype.itemsize != 2:
        return
    steps = [contraction]
    for op in (aten.sub, aten.mul, aten.mul, aten.add):
        if (step := _norm_step(steps[-1], op.Tensor)) is None:
            return
        steps.append(step)
    mean, factor, weight, bias = (step.args[1] for step in steps[1:])
    with graph.inserting_before(steps[-1]):
        scale = call(graph, aten.mul.Tensor, factor, weight)
        shift = call(
            graph, aten.sub.Tensor, bias, call(graph, aten.mul.Tensor, mean, scale)
        )
        folded = call(graph, FMA, contraction, scale, shift)
    folded.meta["original_aten"] = steps[-1].meta["original_aten"]
    steps[-1].replace_all_uses_with(folded)
    erase_unused(steps[-1])


def _pointwise_followers(node: Node) -> set[Node]:
    found: set[Node] = set()
    pending = [node]
    while pending:
        fresh = set(filter(is_pointwise, pending.pop().users)) - found
        found |= fresh
        pending += fresh
    return found


def split_gate(graph: Graph, product: Node) -> None:
    """Gives each half of a gate whose weights are stacked a product of its own.

    No thread of one product holds both halves of an element, but one of two products
    can read the other's in its epilogue.
    """
    if product.target not in (aten.mm.default, aten.addmm.default):
        return
    whole = _only_user(product, aten.reshape.default) or product
    split = _only_user(whole, aten.split.Tensor)
    if split is None or len(split.args) < 3 or not isinstance(split.args[1], int):
        return
    half, shape, halves = split.args[1], value(whole).shape, list(split.users)
    *bias, a, b = product.args
    columns = [value(x).shape[-1:] for x in (whole, b, *bias)]
    if (
        split.args[2] % len(shape) != len(shape) - 1
        or not all(own and isinstance(own[0], int) for own in columns)
        or any(own[0] != 2 * half for own in columns)
        or [node.target for node in halves] != [operator.getitem] * 2
        or not all(is_pointwise(user) for node in halves for user in node.users)
        or _pointwise_followers(halves[0]).isdisjoint(_pointwise_followers(halves[1]))
    ):
        return
    for node in halves:
        cut = (-1, node.args[1] * half, (node.args[1] + 1) * half)
        with graph.inserting_before(split):
            *own_bias, own_b = (
                call(graph, aten.slice.Tensor, x, *cut) for x in (*bias, b)
            )
            part = call(graph, product.target, *own_bias, a, own_b, **product.kwargs)
            if whole is not product:
                sizes = [*whole.args[1][:-1], half]
                part = call(graph, aten.reshape.default, part, sizes)
        node.replace_all_uses_with(part)
        erase_unused(node)


def gather_vectors(graph: Graph, launches: list[Node]) -> None:
    """Computes the vectors that epilogues read in one kernel, not in one for each."""
    barrier = next(n for n in graph.nodes if mutates(n) or n.op == "output")
    launches = sorted(node for node in launches if not node._erased and node < barrier)
    steps: dict[Node, list[Node]] = {}
    for node in launches:
        region = node.target.launch.region
        extras = node.args[len(node.args) - len(region.extras) :]
        for extra, (_, placement) in zip(extras, region.extras, strict=True):
            if (
                sum(map(bool, placement)) == 1
                and is_pointwise(extra)
                and value(extra).is_floating_point()
                and not has_free_symbols(value(extra))
                and (own := steps_from_arguments(extra))
            ):
                steps[extra] = own
    if len(steps) < 2:
        return
    for step in sorted({step for own in steps.values() for step in own}):
        if step > launches[0]:
            launches[0].prepend(step)
    with graph.inserting_before(launches[0]):
        # Inductor gives a foreach op, with what leads to it, a single kernel.
        together = call(graph, aten._foreach_mul.Scalar, list(steps), 1)
        for index, extra in enumerate(steps):
            pick = call(graph, operator.getitem, together, index)
            extra.replace_all_uses_with(pick, launches.__contains__)
