"""Times whole decoding steps of Llama under torch.compile.

The models come from transformers, with random weights. Each contender's step is given
in microseconds, in tokens a second, and as a share of the bandwidth of a large copy.
"""

import argparse
import sys
from typing import Any

from tensorcore.bench.decoding import MODEL_LIST
from tensorcore.bench.harness.report import Outcome
from tensorcore.bench.models import catalog, driver, workers

_PROGRAM = "python -m tensorcore.bench.decoding"


def _race(arguments: argparse.Namespace) -> list[Outcome]:
    def new_rules(**fields: Any) -> workers.Stages:
        from tensorcore.bench.decoding.race import DecodingRules

        return DecodingRules(
            weights=arguments.weights, replays=arguments.replays, **fields
        )

    models = catalog.read([MODEL_LIST], arguments.names)
    return driver.run(arguments, models, new_rules, {"weights": arguments.weights})


def main() -> int:
    parser = driver.new_parser(_PROGRAM, __doc__, "all")
    parser.add_argument(
        "--weights",
        choices=("bf16", "fp8"),
        default="bf16",
        help="the type of the linear layers, apart from the output head",
    )
    parser.add_argument(
        "--replays",
        type=driver.positive,
        default=0,
        metavar="N",
        help="replay our step N more times, and require the same bits of each",
    )
    return driver.main(parser, _race)


if __name__ == "__main__":
    sys.exit(main())
