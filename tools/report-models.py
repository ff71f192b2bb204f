#!/usr/bin/env python3
"""Writes the tables of stock models into their page, and draws the chart beside it.

Usage: tools/report-models.py LOG.jsonl... --page docs/reference/models.md
"""

import argparse
import collections
import json
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ratio_chart import Bar, draw_chart

LISTS = Path(__file__).parents[1] / "python/tensorcore/bench/models"
BEGIN = "<!-- tools/report-models.py generates what follows. -->\n"
END = "<!-- The generated part ends here. -->\n"
PEER, OURS = "inductor", "tensorcore"

TABLES = """
These figures are from {gpu}, with {versions}.
A pair of figures is Inductor's and then ours.

![The ratio of each model]({chart})

| Model | Inductor's µs | Our µs | Ratio | Launches | Peak MiB | Cold compile, s |
|---|--:|--:|--:|--:|--:|--:|
{rows}

Without a CUDA graph, the host can be the limit. These times are in microseconds.

| Model | Eager | Compiled | Without guards | Ours without guards, over our graph |
|---|--:|--:|--:|--:|
{host_rows}

"""

Line = dict[str, Any]


def read_lines(paths: Iterable[Path]) -> list[Line]:
    return [json.loads(x) for path in paths for x in path.read_bytes().splitlines()]


def read_groups(logs: list[Path]) -> dict[str, list[Line]]:
    """Returns the last line of every listed model, or only its id if it has none."""
    logged = {line["id"]: line for line in read_lines(logs)}
    groups = collections.defaultdict(list)
    for model in read_lines([LISTS / "stock.jsonl", LISTS / "held-out.jsonl"]):
        line = logged.get(model["id"], {"id": model["id"]})
        has_other_peer = line.get("left_out") or PEER not in line.get("us", [PEER])
        if has_other_peer or line.get("batch") or line.get("tune"):
            raise ValueError(f"{line['id']} ran with --peer, --batch or --tune")
        groups[model["group"]].append(line)
    return groups


def pair(line: Line, field: str) -> str:
    return f"{line[field][PEER]:.0f}; {line[field][OURS]:.0f}"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def model_row(name: str, line: Line) -> str:
    if "ratio" not in line:
        return row(name, "", "", "void" if "void" in line else "not run", "", "", "")
    return row(
        name,
        *(f"{line['us'][contender]:.0f}" for contender in (PEER, OURS)),
        f"{line['ratio']:.2f}",
        pair(line, "launches"),
        pair(line, "peak_mib"),
        "" if line.get("cache") else pair(line, "compile_s"),
    )


def host_row(name: str, line: Line) -> str:
    return row(
        name,
        f"{line['no_graph_us']['eager']:.0f}",
        pair(line, "no_graph_us"),
        pair(line, "no_guards_us"),
        f"{line['no_guards_us'][OURS] / line['us'][OURS]:.2f}",
    )


def render(groups: dict[str, list[Line]], chart: str) -> tuple[str, str]:
    """Returns the tables and the chart. A gap in a group leaves it without a mean."""
    ran = [line for lines in groups.values() for line in lines if "gpu" in line]
    if not ran:
        raise ValueError("the logs have no listed model")
    gpu = statistics.mode(line["gpu"] for line in ran)
    versions = {" ".join(item) for line in ran for item in line["versions"].items()}
    rows, host_rows, bars = [], [], []
    for group, lines in groups.items():
        ratios = [line["ratio"] for line in lines if "ratio" in line]
        mean = statistics.geometric_mean(ratios) if len(ratios) == len(lines) else None
        figure = f"**{mean:.2f}**" if mean else ""
        rows.append(row(f"**{group}**", "", "", figure, "", "", ""))
        bars.append(Bar(group, mean, is_group=True))
        for line in lines:
            name = line["id"]
            if line.get("gpu", gpu) != gpu:
                name += f", on {line['gpu'].partition(',')[0]}"
            if "ratio" in line and line["graphs"]:
                host_rows.append(host_row(name, line))
            rows.append(model_row(name, line))
            bars.append(Bar(name, line.get("ratio")))
    tables = TABLES.format(
        gpu=gpu,
        versions=" and ".join(sorted(versions)),
        chart=chart,
        rows="\n".join(rows),
        host_rows="\n".join(host_rows),
    )
    return tables, draw_chart(f"Speed against torch.compile, on {gpu}", bars)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG.jsonl")
    parser.add_argument("--page", type=Path, required=True, metavar="PAGE.md")
    arguments = parser.parse_args()
    try:
        page, chart = arguments.page, arguments.page.with_suffix(".svg")
        before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
        _, end, after = rest.partition(END)
        if not end:
            raise ValueError(f"{page} does not mark a part to generate")
        tables, svg = render(read_groups(arguments.logs), chart.name)
        chart.write_text(svg, encoding="utf-8")
        page.write_text(before + BEGIN + tables + END + after, encoding="utf-8")
    except KeyError as field:
        sys.exit(f"{parser.prog}: error: a line of the logs lacks the field {field}")
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: error: {error}")


if __name__ == "__main__":
    main()
