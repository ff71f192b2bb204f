"""Reads lists of workloads, which hold one JSON object on each line."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tensorcore import Error

Workload = dict[str, Any]

DEFAULT_LIST = Path(__file__).with_name("workloads.jsonl")
# These shapes fit and judge the cost model. None of them is in the default list.
SWEEP_LIST = Path(__file__).with_name("calibration.jsonl")

_Rule = tuple[str, Callable[[Any], bool]]
_NAME: _Rule = ("a string that is not empty", lambda v: isinstance(v, str) and v != "")
_SIZE: _Rule = ("a positive integer", lambda v: type(v) is int and v > 0)
_PAD: _Rule = ("an integer that is not negative", lambda v: type(v) is int and v >= 0)
_ROWS: _Rule = (
    "a list of sizes, none negative and not all zero",
    lambda v: (
        isinstance(v, list) and all(type(x) is int and x >= 0 for x in v) and any(v)
    ),
)


def _one_of(*words: str) -> _Rule:
    return f"{', '.join(words[:-1])} or {words[-1]}", lambda v: v in words


_LAYOUT = _one_of("NN", "NT", "TN", "TT")

# The fields that every workload needs, and those that an op adds.
_COMMON_FIELDS = {"id": _NAME, "group": _NAME, "op": _NAME}
_OP_FIELDS = {
    "gemm": {"m": _SIZE, "n": _SIZE, "k": _SIZE, "dtype": _NAME, "layout": _LAYOUT},
    "grouped_gemm": {"rows": _ROWS, "n": _SIZE, "k": _SIZE, "dtype": _NAME},
    "conv": {
        **dict.fromkeys([*"nhwckrs", "stride"], _SIZE),
        "pad": _PAD,
        "dtype": _NAME,
        "direction": _one_of("fprop", "dgrad", "wgrad"),
        "layout": _one_of("NHWC", "NCHW"),
    },
    "attention": {
        **dict.fromkeys(
            ["batch", "heads", "kv_heads", "q_len", "kv_len", "dim"], _SIZE
        ),
        "causal": ("true or false", lambda v: type(v) is bool),
        "dtype": _NAME,
    },
}
_OPTIONAL_FIELDS = {
    "gemm": {
        "batch": _SIZE,
        "scaling": _one_of("tensor", "row"),
        "sparse": ("2:4", lambda v: v == "2:4"),
        "epilogue": _NAME,
        "chain": _one_of("plain", "normed"),
    },
    "conv": {"groups": _SIZE, "epilogue": _NAME},
    "attention": {
        "mask": _one_of("causal", "padding", "bias"),
        "direction": _one_of("forward", "backward"),
    },
}


def _rules(workload: Workload) -> dict[str, _Rule]:
    optional = _OPTIONAL_FIELDS.get(workload["op"], {})
    given = {field: rule for field, rule in optional.items() if field in workload}
    return _OP_FIELDS.get(workload["op"], {}) | given


def unknown_fields(workload: Workload) -> list[str]:
    known = _COMMON_FIELDS | _rules(workload)
    return [field for field in workload if field not in known]


def _require(workload: Workload, rules: dict[str, _Rule]) -> None:
    for field, (expected, holds) in rules.items():
        if field not in workload:
            raise Error(f"the field '{field}' is missing")
        if not holds(workload[field]):
            found = json.dumps(workload[field])
            raise Error(f"'{field}' must be {expected}, not {found}")


def _parse(line: str) -> Workload:
    try:
        workload = json.loads(line)
    except json.JSONDecodeError as error:
        raise Error(f"not JSON at column {error.colno}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise Error("a number is too long, or the nesting too deep") from None
    if not isinstance(workload, dict):
        raise Error("a workload is a JSON object")
    _require(workload, _COMMON_FIELDS)
    _require(workload, _rules(workload))
    return workload


def load(path: Path) -> list[Workload]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text") from None
    workloads: dict[str, Workload] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            workload = _parse(line)
            if workloads.setdefault(workload["id"], workload) is not workload:
                raise Error(f"the id '{workload['id']}' is used twice")
        except Error as error:
            raise Error(f"{path}:{number}: {error}") from None
    if not workloads:
        raise Error(f"{path} has no workloads")
    return list(workloads.values())


def select(
    workloads: list[Workload], names: Sequence[str], noun: str = "workload"
) -> list[Workload]:
    """Returns the workloads whose id or group is in `names`, or all if it is empty."""
    groups = dict.fromkeys(w["group"] for w in workloads)
    for name in names:
        if name not in groups and all(w["id"] != name for w in workloads):
            raise Error(
                f"no {noun} or group is called '{name}'; "
                f"the groups are: {', '.join(groups)}"
            )
    return [w for w in workloads if not names or {w["id"], w["group"]} & {*names}]
