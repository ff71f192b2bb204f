"""The examples in the manual's pages on Python."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def examples():
    for page in ("python.md", "layers.md", "pytorch.md"):
        text = (DOCS / page).read_text()
        for number, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.S)):
            yield pytest.param(code, id=f"{page}-{number}")


@pytest.mark.parametrize("code", list(examples()))
def test_an_example_s_assertions_hold(code):
    assert "assert" in code
    for module in re.findall(r"^import (torch|jax)$", code, re.M):
        pytest.importorskip(module)
    exec(code, {})
