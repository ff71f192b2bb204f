"""The list of stock models, the verdict on a race, the command and its report."""

import json
import math
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tensorcore.bench.models import catalog
from tensorcore.bench.models.outcome import ModelOutcome
from tensorcore.tests.support.processes import run

STOCK, HELD_OUT = catalog.select([]), catalog.select(["held-out"])


def _both(ours, theirs):
    return {"tensorcore": ours, "inductor": theirs}


def test_the_held_out_families_run_only_when_named():
    assert (len(STOCK), len(HELD_OUT)) == (14, 4)
    assert len({model.id for model in STOCK + HELD_OUT}) == 18
    assert not {m.architecture for m in STOCK} & {m.architecture for m in HELD_OUT}
    chosen = catalog.select(["vit", "training"])
    assert [model.trains for model in chosen] == [False, True, True, True]


@pytest.mark.parametrize(
    ("errors", "wrong"),
    [
        (_both(0.08, 0.03), []),
        (_both(0.015, 0.0), []),
        (_both(0.1, 0.03), ["tensorcore"]),
        (_both(1.0, 0.4), ["tensorcore"]),
        (_both(math.inf, 0.01), ["tensorcore"]),
        (_both(0.01, math.inf), ["inductor"]),
        ({"tensorcore": 1.0}, ["tensorcore"]),
    ],
)
def test_a_wrong_result_voids_the_ratio(errors, wrong):
    outcome = ModelOutcome("a", "g", us=_both(2, 3), errors=errors)
    outcome.judge(tolerance=0.02)
    assert [reason.split()[0] for reason in outcome.void] == wrong
    line = json.loads(json.dumps(outcome.log_line(), allow_nan=False))
    assert line.get("ratio") == (None if wrong else 1.5)
    assert ("void" if wrong else "ratio 1.500") in str(outcome)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["resnet-50"], "no model or group is called 'resnet-50'"),
        (["--batch", "0"], "'0' is no integer from 1"),
        (["--peer", "cublas"], "invalid choice"),
        (["vit", "--tune", "held-out", "--report", "--batch", "2"], "PyTorch"),
    ],
)
def test_a_failed_command_writes_nothing(tmp_path, arguments, message):
    command = sys.executable, "-m", "tensorcore.bench.models", *arguments
    done = run(*command, "--log", tmp_path / "log.jsonl", CUDA_VISIBLE_DEVICES="")
    assert done.returncode
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def lines():
    """Makes a log, by id, in which we take half of Inductor's time."""
    made = {}
    for model in STOCK + HELD_OUT:
        outcome = ModelOutcome(
            model.id,
            model.group,
            us=_both(100, 200),
            no_graph_us=_both(300, 400) | {"eager": 900},
            no_guards_us={} if model.trains else _both(125, 350),
            compile_s=_both(5, 6),
            peak_mib=_both(7, 8),
            launches=_both(9, 10),
            graphs=not model.trains,
        )
        setting = {"gpu": "a card", "versions": {model.library: "1"}}
        made[model.id] = outcome.log_line() | setting
    return made


@pytest.fixture
def page(checkout, tmp_path):
    return Path(shutil.copy(checkout.path("docs/reference/models.md"), tmp_path))


def _report(checkout, lines, page):
    log = page.with_name("log.jsonl")
    log.write_text("".join(json.dumps(line) + "\n" for line in lines))
    script = checkout.path("tools/report-models.py")
    return run(sys.executable, script, log, "--page", page)


def test_the_report_replaces_only_its_part_of_the_page(checkout, lines, page):
    head, *_, tail = page.read_text().split("<!--")
    earlier = lines["vit"] | {"ratio": 9}
    for _ in range(2):
        assert _report(checkout, [earlier, *lines.values()], page).returncode == 0
    text = page.read_text()
    assert text.startswith(head)
    assert text.endswith(tail)
    assert "from a card, with timm 1 and transformers 1." in text
    assert text.count("| 200 | 100 | 2.00 | 10; 9 | 8; 7 | 6; 5 |") == 18
    assert text.count("| 900 | 400; 300 | 350; 125 | 1.25 |") == 15
    assert text.count("| **2.00** |") == 5
    chart = ElementTree.parse(page.with_suffix(".svg"))
    _background, *bars = chart.findall("{*}rect")
    assert [bar.get("width") for bar in bars] == 23 * ["170"]


def test_the_report_hides_no_gap(checkout, lines, page):
    del lines["vit"], lines["bert-masked"]["ratio"]
    lines["bert-masked"]["void"] = ["it is wrong"]
    lines["gpt2-6l-train"] |= {"gpu": "another, with a version", "cache": True}
    assert _report(checkout, lines.values(), page).returncode == 0
    text = page.read_text()
    assert "| vit |  |  | not run |" in text
    assert "| bert-masked |  |  | void |" in text
    assert "| gpt2-6l-train, on another | 200 | 100 | 2.00 | 10; 9 | 8; 7 |  |" in text
    assert text.count("| **2.00** |") == 3


@pytest.mark.parametrize(
    "change",
    [
        {"batch": 1},
        {"tune": True},
        {"left_out": ["inductor"]},
        {"us": {"tensorcore": 1, "max-autotune": 2}},
    ],
)
def test_the_report_refuses_another_method(checkout, lines, page, change):
    before = page.read_text()
    lines["vit"] |= change
    done = _report(checkout, lines.values(), page)
    assert done.returncode == 1
    assert "vit ran with" in done.stderr
    assert page.read_text() == before
