"""A sweep's log of one GEMM, for tc-calibrate to read."""

import json

from tensorcore._testing.sources import Matrix, gemm_source

MATRICES = [
    Matrix(*sizes, "bf16") for sizes in [(512, 4096), (6144, 4096), (512, 6144)]
]


def sweep_line():
    schedule = "tile = [128, 128, 64], stages = 4"
    line = {"id": "a", "source": gemm_source(*MATRICES, "NT", schedule)}
    line |= {"schedule": schedule, "us": 40.5, "default_us": 36, "right": True}
    line["target"] = {"chip": "sm_90a", "sm_count": 132, "clock_mhz": 1980}
    return json.dumps(line)
