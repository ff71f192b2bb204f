"""The schedules that a sweep tries, and the GPU that they are chosen for."""

import json
import subprocess
import tempfile
from typing import Any

from tensorcore import Error
from tensorcore._files import tool
from tensorcore.bench.harness.command import Options
from tensorcore.bench.workloads import Workload


def _run(name: str, *arguments: str) -> str:
    try:
        done = subprocess.run([tool(name), *arguments], capture_output=True, text=True)
    except OSError as error:
        raise Error(f"cannot run {tool(name)}: {error.strerror}") from None
    if done.returncode:
        raise Error(done.stderr.strip() or f"{name} ended with {done.returncode}")
    return done.stdout


def target_of(device: dict[str, Any], chip: str | None) -> Options:
    """Converts a GPU from `tc-run --info --json` to the options that describe it."""
    if "chip" not in device:
        raise Error(
            f"tc-run cannot use the GPU: {device.get('error', 'it finds none')}"
        )
    return {
        "chip": chip or device["chip"],
        "sm_count": device["sm_count"],
        "l2_kib": round(device["l2_bytes"] / 1024),
        "clock_mhz": round(device["hertz"] / 1e6),
        "memory_gbps": round(device["memory_bytes_per_second"] / 1e9),
    }


def first_device() -> dict[str, Any]:
    devices = json.loads(_run("tc-run", "--info", "--json"))["devices"]
    return dict(devices[0])


def listed(workload: Workload) -> list[str]:
    """Removes the field "schedules" from `workload`, and returns its entries."""
    schedules = workload.pop("schedules", [])
    if isinstance(schedules, list) and all(isinstance(s, str) for s in schedules):
        return list(dict.fromkeys(schedules))
    raise Error(f"{workload['id']}: 'schedules' must be a list of strings")


def candidates(source: str, count: int, options: Options) -> list[str]:
    """Returns the cost model's best schedules, and a sample of the rest."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(source)
        file.flush()
        printed = _run("tc-calibrate", "--candidates", str(count), file.name, *flags)
    return [line for line in printed.splitlines() if line]
