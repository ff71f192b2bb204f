"""Races stock models under torch.compile: its default back end against tensorcore.

The models come from transformers and timm, with random weights. A ratio is the peer's
time over ours, so above 1 tensorcore is faster. A wrong result voids it.
"""

import argparse
import sys
from typing import Any

from tensorcore.bench.harness.report import Outcome
from tensorcore.bench.models import catalog, driver, workers

_PROGRAM = "python -m tensorcore.bench.models"


def _race(arguments: argparse.Namespace) -> list[Outcome]:
    def new_rules(**fields: Any) -> workers.Stages:
        from tensorcore.bench.models.race import Rules

        return Rules(**fields)

    models, logged = catalog.select(arguments.names), {}
    if arguments.batch:
        models = [model.with_batch(arguments.batch) for model in models]
        logged["batch"] = arguments.batch
    return driver.run(arguments, models, new_rules, logged)


def main() -> int:
    parser = driver.new_parser(_PROGRAM, __doc__, "all but held-out")
    parser.add_argument(
        "--batch",
        type=driver.positive,
        metavar="N",
        help="in place of each model's own",
    )
    return driver.main(parser, _race)


if __name__ == "__main__":
    sys.exit(main())
