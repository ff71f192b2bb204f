"""The processes of the benchmark of models, with stages that only take notes."""

import functools
import os
import signal
import threading
import time

import pytest

from tensorcore.bench.models import catalog, workers
from tensorcore.bench.models.workers import Access


def _model(name, gib=1):
    return catalog.Model(name, "group", "prefill", "none", 1, 1, gib)


def _stages(notes, model, outcome, scratch):
    def note(text):
        with notes.open("a") as file:
            print(text, file=file)

    note(f"built {model.id} {model.gib}")
    outcome.compile_s["tensorcore"] = 1
    for access in (Access.IN_TURN, Access.SHARED, Access.ALONE):
        yield access, access.name
        if model.id == f"raises-{access.name}":
            raise ValueError("a\nreason")
        if model.id == f"dies-{access.name}":
            os.kill(os.getpid(), signal.SIGKILL)
        if model.id == f"hangs-{access.name}":
            threading.Event().wait()
        if model.id == "greedy" or (model.id == "crowded" and model.gib < 2):
            raise RuntimeError("CUDA out of memory")
        note(f"begin {access.name}")
        time.sleep(0.05)
        note(f"end {access.name}")
    outcome.us = {"tensorcore": 1, "inductor": 2}


def _run(folder, names, timeout=100):
    notes, models = folder / "notes", list(map(_model, names))
    stages = functools.partial(_stages, notes)
    outcomes = list(workers.run(models, stages, jobs=8, gib=8, timeout=timeout))
    assert sorted(outcome.id for outcome in outcomes) == sorted(names)
    return {x.id: x for x in outcomes}, notes.read_text().splitlines()


def test_turns_do_not_overlap_and_timing_waits_for_all_other_work(tmp_path):
    outcomes, notes = _run(tmp_path, ["a", "b", "c"])
    assert [outcome.ratio() for outcome in outcomes.values()] == [2, 2, 2]
    turns = [note for note in notes if "IN_TURN" in note]
    assert turns == 3 * ["begin IN_TURN", "end IN_TURN"]
    assert notes[-6:] == 3 * ["begin ALONE", "end ALONE"]


def test_a_failure_loses_only_its_own_ratio(tmp_path):
    reasons = {
        "raises-IN_TURN": "it failed while IN_TURN: ValueError: a reason",
        "dies-IN_TURN": "it died while IN_TURN, with status=-9",
        "dies-ALONE": "it died while ALONE, with status=-9",
    }
    outcomes, _ = _run(tmp_path, ["sound", *reasons])
    assert outcomes.pop("sound").ratio() == 2
    assert {name: x.void for name, x in outcomes.items()} == {
        name: [reason] for name, reason in reasons.items()
    }
    assert all(x.compile_s == {"tensorcore": 1} for x in outcomes.values())


def test_a_hang_is_ended_and_those_that_waited_for_it_go_on(tmp_path):
    outcomes, _ = _run(tmp_path, ["hangs-IN_TURN", "sound", "hangs-ALONE"], timeout=8)
    assert outcomes["sound"].ratio() == 2
    for stage in ("IN_TURN", "ALONE"):
        assert outcomes[f"hangs-{stage}"].void == [f"it ran out of time while {stage}"]


def test_a_model_that_runs_out_of_memory_is_retried_until_it_is_alone(tmp_path):
    outcomes, notes = _run(tmp_path, ["crowded", "greedy"])
    assert outcomes["crowded"].ratio() == 2
    assert "out of memory" in outcomes["greedy"].void[0]
    tries = [note for note in notes if "greedy" in note]
    assert tries == [f"built greedy {gib}" for gib in (1, 2, 4)]


@pytest.mark.parametrize(
    ("jobs", "gib", "waves"),
    [(9, 99, ["abcd"]), (3, 99, ["abc", "d"]), (9, 7, ["ac", "b", "d"])],
)
def test_a_wave_fits_the_cores_and_the_memory(jobs, gib, waves):
    pending = list(map(_model, "abcd", (5, 9, 2, 1)))
    for expected in waves:
        assert "".join(m.id for m in workers.take_wave(pending, jobs, gib)) == expected
    assert not pending
