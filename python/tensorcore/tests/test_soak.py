"""Random calls of every op, type and chip, for as many seeds as there is time for.

TENSORCORE_SEEDS=100:1100 runs a thousand, on the simulator and on a GPU.
"""

import os
import random
from dataclasses import replace
from functools import partial

import pytest

from tensorcore.tests.support.generators import (
    attentions,
    convolutions,
    gated_gemms,
    graphs,
    masks,
    random_gemms,
    serving,
    typed_gemms,
)
from tensorcore.tests.support.generators.random_programs import MODES, random_program
from tensorcore.tests.support.parallel import CHIPS, LEADING_CHIPS, each_case

SEEDS = range(*map(int, os.environ.get("TENSORCORE_SEEDS", "100:116").split(":")))
_CHIPS = [*CHIPS, *LEADING_CHIPS * 3, *["sm_90a"] * 15]


def gemm(seed, chip, rng):
    kind = rng.choice(random_gemms.kinds(chip))
    return random_gemms.draw_legal(seed, chip, kind, (1, 2, 3), general=True)


def typed_gemm(seed, chip, rng):
    form, kind = rng.choice(typed_gemms.forms(chip))
    return typed_gemms.draw_typed(seed, chip, kind, form)


def convolution(seed, chip, rng):
    kind = rng.choice(["", rng.choice(typed_gemms.DENSE[:-1])])
    op, depthwise = rng.choice([*convolutions.ROLES]), rng.random() < 0.2
    return convolutions.draw_legal(seed, op, chip, depthwise, kind, rng.random() < 0.3)


def attention(seed, chip, rng):
    return rng.choice([attentions, masks, serving]).draw(seed, chip)


def graph(seed, chip, rng):
    options = {"fuse": rng.random() < 0.8}
    return replace(graphs.random_graph(seed), chip=chip, options=options)


def program(seed, chip, rng):
    return replace(random_program(seed, rng.choice([*MODES])), chip=chip)


def gate(seed, chip, rng):
    return rng.choice([gated_gemms.in_linalg, gated_gemms.with_paired_b])(seed, chip)


def _make(draw, seed, chip):
    return draw(seed, chip, random.Random(f"{seed} {chip}"))


def cases():
    for seed in SEEDS:
        rng = random.Random(seed)
        chip = rng.choice(_CHIPS)
        draw = rng.choice(
            [
                *[gemm, typed_gemm, convolution, attention, graph, program] * 2,
                gate,
            ]
        )
        make = partial(_make, draw, seed, chip)
        yield pytest.param(chip, make, id=f"{chip}-{draw.__name__}-{seed}")


pytestmark = pytest.mark.filterwarnings("ignore:.*remark")
test_the_result_is_right = each_case(cases())
