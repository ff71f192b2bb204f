"""Translates ATen ops to MLIR on tensors, one op at a time.

`rules` is the table of translations, which the modules of the ops fill. They emit
through `builder`. `function` translates a whole region. Nothing here fuses: that is
the pipeline's job.
"""

from tensorcore._torch.importer import (  # noqa: F401
    attention,
    contractions,
    indexing,
    pointwise,
    pooling,
    reductions,
    sorts,
    views,
)
