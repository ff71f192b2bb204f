"""Runs the commands in a page's `console` blocks, and checks their excerpts.

Each line of an excerpt must occur in the output, in order. `...` stands for
anything, and spacing and the numbers of SSA values are ignored.
"""

import re
import subprocess
import sys
from pathlib import Path


def normalize(line: str) -> str:
    return re.sub(r"%(arg)?\d+", "%", " ".join(line.split()))


def check(command: str, excerpt: str) -> None:
    output = subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if output.returncode != int("error:" in excerpt):
        sys.exit(f"{command}\nexited with {output.returncode}:\n{output.stdout}")
    text, position = "\n".join(map(normalize, output.stdout.splitlines())), 0
    for line in excerpt.splitlines():
        pattern = ".*?".join(map(re.escape, normalize(line).split("...")))
        found = re.compile(pattern).search(text, position)
        if not found:
            sys.exit(f"{command}\ndid not print: {line}\nbut:\n{output.stdout}")
        position = found.end()


page = Path(sys.argv[1]).read_text(encoding="utf-8")
transcript = "".join(re.findall(r"^```console\n(.*?)^```", page, re.M | re.S))
steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", transcript, re.M)
if not steps:
    sys.exit("the page has no commands")
for step in steps:
    check(*step)
