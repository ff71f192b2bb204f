"""The table and the chart that are made from tc-bench's logs."""

import json
import sys
from xml.etree import ElementTree

import pytest

from tensorcore.bench import workloads
from tensorcore.bench.harness.report import Outcome
from tensorcore.tests.support.processes import run


@pytest.fixture
def lines():
    """Makes a log in which the first workload loses, and all others win by 2x."""
    made = []
    for workload in workloads.load(workloads.DEFAULT_LIST):
        ours = 2.0 if made else 8.0
        us = {"tensorcore": ours, "tensorcore-tuned": ours / 2, "a": 9.0, "b": 4.0}
        outcome = Outcome(workload["id"], workload["group"], 1.0, 0.0, us)
        made.append(outcome.log_line() | {"gpu": "<a card>"})
    return made


def report(checkout, lines, folder):
    logs = [folder / "first.jsonl", folder / "rest.jsonl"]
    for log, part in zip(logs, (lines[:9], lines[9:]), strict=True):
        log.write_text("".join(json.dumps(line) + "\n" for line in part))
    script = checkout.path("tools/report-benchmarks.py")
    return run(sys.executable, script, *logs, "--chart", folder / "chart.svg")


def test_each_workload_is_shown_and_a_loss_too(checkout, lines, tmp_path):
    page = report(checkout, lines, tmp_path).stdout
    assert f"| {lines[0]['id']} | b | 4.0 | 8.0 | 0.500 | 1.000 |" in page
    assert page.count("| b | 4.0 | 2.0 | 2.000 | 4.000 |") == 85
    assert f"| **dense** |  |  |  | **{2 ** (12 / 14):.3f}** |" in page

    chart = ElementTree.parse(tmp_path / "chart.svg")
    assert "<a card>" in chart.find("{*}text").text
    _background, _dense, loss, *wins = chart.findall("{*}rect")
    assert len(wins) == 85 + 12
    assert {int(win.get("x")) for win in wins} == {
        int(loss.get("x")) + int(loss.get("width"))
    }


def test_a_group_may_be_untuned_and_from_another_card(checkout, lines, tmp_path):
    for line in lines:
        if line["group"] == "conv":
            line |= {"gpu": "another, with a version", "tuned_ratio": None}
    page = report(checkout, lines, tmp_path).stdout
    assert "| **conv, on another** |  |  |  | **2.000** |  |" in page
    assert "| **conv-backward** |  |  |  | **2.000** | **4.000** |" in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "another"}, "has no ratio"),
        ({"ratio": None}, "has no ratio"),
        ({"left_out": ["inductor"]}, "against all of its peers"),
        ({"gpu": "another"}, "several cards"),
        ({"id": "square-4096"}, "repeat a workload"),
    ],
)
def test_a_partial_run_is_refused(checkout, lines, tmp_path, change, message):
    lines[-1] |= change
    done = report(checkout, lines, tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert not (tmp_path / "chart.svg").exists()
