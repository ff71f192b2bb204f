"""Repeated calls become graphs, which launch what single launches would."""

import re
import sys

import pytest

from tensorcore.tests.support.processes import run

PRELUDE = """
import sys, tensorcore
from tensorcore._runtime import capi
from tensorcore.tests.programs.test_control_flow import layers

def at(gib, *shape):
    array = capi.Array.of(shape, "float16")
    array.data, array.device_type = gib << 30, 2
    return array

function = tensorcore.compile(layers(1).source)
workspace = capi.Array.of((1 << 20,), "uint8")
workspace.data, workspace.device_type = 1 << 40, 2

def call(x=1, w=2, count=12, stream=0):
    print("call", file=sys.stderr, flush=True)
    arrays = at(x, 16, 16), at(w, count, 16, 16), at(50, 16, 16), at(51, count, 16, 16)
    function(*arrays, workspace=workspace, stream=stream)
"""
# A log of each launch makes the runtime enqueue them one by one.
ONE_BY_ONE = "tensorcore.set_log('debug', lambda level, text: None)\n"


@pytest.fixture
def trace(checkout):
    def calls(script, **settings):
        """Returns the driver's events for each call."""
        done = run(
            *(sys.executable, "-c", PRELUDE + script),
            LD_LIBRARY_PATH=str(checkout.mock_driver),
            MOCK_CUDA_TRACE="1",
            MOCK_CUDA_REFUSE_CUBIN="1",
            **settings,
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stderr.split("call\n")[1:]

    return calls


def launches(call):
    # The first kernel of a graph waits for all that is ahead of the graph.
    first, *others = re.findall("mock: launched (.*)", call)
    return [first.replace(" attribute 6", ""), *others]


def replays(calls):
    return "".join("r" if "replayed" in call else "-" for call in calls)


def test_a_replay_launches_what_the_call_asks_for(trace):
    script = """
for x in 1, 1, 1, 3, 4, 1:
    call(x)
for w in 5, 6, 6, 2:
    call(w=w)
for count in 13, 13, 13, 12:
    call(count=count)
"""
    calls, expected = trace(script), trace(ONE_BY_ONE + script)
    assert replays(calls) == "--rrrr" + "--r-" + "--rr"
    assert replays(expected) == "-" * 14
    assert all("map" in "".join(launches(call)) for call in expected)
    assert list(map(launches, calls)) == list(map(launches, expected))
    assert [call.count("updated") for call in calls[2:6]] == [0, 1, 1, 1]
    assert "".join(calls).count("built a graph") == 2


def test_streams_share_no_graph(trace):
    calls = trace("for stream in [0, 2] * 3: call(stream=stream)")
    assert replays(calls) == "----rr"
    assert "".join(calls).count("built a graph") == 2


def test_few_launches_are_not_worth_a_graph(trace):
    assert replays(trace("for _ in range(4): call(count=1)")) == "----"


def test_graphs_are_bounded_and_go_with_their_function(trace):
    *calls, dropped = trace("""
for count in range(10, 30):
    for _ in range(3):
        call(count=count)
print("call", file=sys.stderr, flush=True)
del function
tensorcore.trim()
print("dropped", file=sys.stderr, flush=True)
""")
    assert "".join(calls).count("destroyed a graph") == 4
    assert dropped.partition("dropped")[0].count("destroyed a graph") == 16


def test_a_call_survives_a_lack_of_memory_for_its_graph(trace):
    calls = trace("for _ in range(4): call()", MOCK_CUDA_REFUSE_GRAPH="1")
    assert replays(calls) == "----"
    assert all(launches(call) == launches(calls[0]) for call in calls)
