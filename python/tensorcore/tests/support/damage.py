"""Damages the text of a file at random."""

import os
import re

COUNT = int(os.environ.get("TENSORCORE_MUTANTS", 8))
NUMBERS = [-1, 0, 1, 3, 2**31, 2**32, 2**62, 2**63, 2**64, 1e-320, 1e308, "1e999"]
NUMBERS += [-(2**63), "9" * 5000]
VALUES = ["null", "true", '""', "[]", "{}", '"\\u0000"', "[" * 200_000]
# Each pattern has the replacements for one of its matches.
CHANGES = [
    *[(rb"\b\d+(\.\d+)?\b", NUMBERS)] * 4,
    (rb"\d+|\"[^\"]*\"|'[^']*'|\[[^][]*\]|\([^()]*\)", VALUES),
    (rb"[^,{}]+,", [""]),
    (rb"(?s).", [*"\0\n\"\\'[](){}<>,-", "\udcff"]),
]


def damage(text, draw):
    if draw.random() < 0.1:
        return text[: draw.randrange(len(text))]
    for pattern, choices in draw.sample(CHANGES, draw.choice([1, 1, 2])):
        if not (matches := list(re.finditer(pattern, text))):
            continue
        old = draw.choice(matches)
        new = str(draw.choice(choices)).encode(errors="surrogateescape")
        text = text[: old.start()] + new + text[old.end() :]
    return text
