"""Valid IR, changed at random, gives a result or an error, and never a crash."""

import random
import re
from pathlib import Path

import pytest

from tensorcore._files import PACKAGE, tool
from tensorcore.tests.support.damage import COUNT
from tensorcore.tests.support.processes import run

EXAMPLES = sorted(PACKAGE.glob("examples/*.mlir"))
FILES = [
    *(f"docs/examples/{p.name}" for p in EXAMPLES if "torch" not in p.name),
    "docs/examples/torch-mlp.mlir",
    "test/tools/tc-run/attention.mlir",
    "test/Dialect/TensorCore/Transforms/fuse-attention.mlir",
    "test/Dialect/TensorCore/Transforms/fuse.mlir",
    "test/Dialect/TensorCore/Transforms/fuse-buffers.mlir",
    "test/Kernels/Conv/lay-out-convolutions.mlir",
    "test/Conversion/Import/memrefs.mlir",
    "test/Conversion/Import/tensors.mlir",
    "docs/examples/torch-sampler.mlir",
]
NUMBER = r"(?<![\w.%#^-])\d+(?![\d.])|(?<=[\d?]x)\d+|\?"
TYPE = r"bf16|(?<!b)f16|f32|f8E4M3FN|f8E5M2|u?i8|i32"
# Each pattern has the replacements for a match. None stands for another match.
CHANGES = [
    (NUMBER, ["0", "1", "3", "8", "257", "65536", str(2**31), str(2**62), "?"]),
    (TYPE, ["f16", "bf16", "f32", "f64", "f8E5M2", "i1", "i8", "ui8", "i32", "index"]),
    (r"%\w+", None),
    (r"![a-z]\w*", None),
    (r"arith\.\w+f\b", ["arith.divf", "arith.maximumf", "arith.remf", "math.powf"]),
    (r"(?<=\n) +\S.*\n", [""]),
]


def mutate(text, draw):
    pattern, choices = draw.choice([c for c in CHANGES if re.search(c[0], text)])
    matches = list(re.finditer(pattern, text))
    old = draw.choice(matches)
    new = draw.choice(choices or [match[0] for match in matches])
    # Changing a size or a type everywhere usually leaves the file valid.
    if pattern in (NUMBER, TYPE) and draw.random() < 0.75:
        return re.sub(pattern, lambda m: new if m[0] == old[0] else m[0], text)
    return text[: old.start()] + new + text[old.end() :]


@pytest.mark.parametrize("seed", range(COUNT))
@pytest.mark.parametrize("name", FILES, ids=lambda name: Path(name).stem)
def test_a_mutant_compiles_or_is_refused(checkout, name, seed, tmp_path):
    path = checkout.path(name)
    draw = random.Random(f"{path.name} {seed}")
    mutant = tmp_path / "mutant.mlir"
    mutant.write_text(mutate(re.sub(r"//.*", "", path.read_text()), draw))
    chip = draw.choice(["sm_70", "sm_80", "sm_90a"])
    output = draw.choice(["nvvm", "nvvm", "launches"])
    pipeline = f"--tensorcore-pipeline=chip={chip} output={output}"
    done = run(tool("tc-opt"), mutant, pipeline, "-o", tmp_path / "lowered.mlir")
    if done.returncode < 0 and "custom op parser 'linalg." in done.stderr:
        pytest.xfail("MLIR's own parser of a linalg op crashes")
    assert done.returncode == ("error: " in done.stderr), done.stderr[:2000]
