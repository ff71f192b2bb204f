"""The marks and helpers of test modules that need a Hopper GPU and PyTorch."""

import pytest

from tensorcore.tests.support.generators import gemms
from tensorcore.tests.support.processes import SECONDS

try:
    import torch
except ImportError:
    torch = None


def _obstacle():
    if torch is None:
        return "PyTorch is not installed"
    if not torch.cuda.is_available():
        return "there is no GPU"
    if torch.cuda.get_device_capability() != (9, 0):
        return "the GPU is not a Hopper"
    return ""


MARKS = [
    pytest.mark.skipif(bool(_obstacle()), reason=_obstacle()),
    # A wrong barrier hangs inside the driver, where no signal handler runs.
    pytest.mark.timeout(SECONDS, method="thread"),
]


def integers(shape, dtype, seed=0):
    """Returns small integers on the host, whose products and sums are exact in f32."""
    return torch.from_numpy(gemms.integers(shape, seed)).to(dtype)
