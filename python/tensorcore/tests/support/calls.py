"""Runs a program on the simulator or on a GPU, and checks its results exactly."""

import functools
import json
import tempfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy

import tensorcore
from tensorcore._runtime import capi
from tensorcore.tests.support.launches import launch
from tensorcore.tests.support.processes import tc_run


@functools.cache
def devices():
    found = json.loads(tc_run("--info", "--json").stdout)["devices"]
    return {facts["device"]: facts for facts in found}


def capability(chip):
    return int(chip.removeprefix("sm_").removesuffix("a"))


def obstacle(device, chip):
    """Returns why `device` cannot run the kernels for `chip`, or "" if it can."""
    if device == "sim":
        return ""
    if "capability" not in devices().get(device, {}):
        return "there is no GPU"
    gpu, needed = devices()[device]["capability"], capability(chip)
    runs = gpu == needed if chip.endswith("a") else gpu >= needed
    return "" if runs else f"an sm_{gpu} does not run {chip}"


@dataclass(frozen=True)
class Call:
    source: str
    # The values of the arguments that are read, and the results in those written.
    inputs: list
    expected: list
    # The options of the compiler.
    options: dict = field(default_factory=dict)
    chip: str = "sm_90a"
    # Maps the indices of some arguments to a `Place`.
    places: dict = field(default_factory=dict)

    def compile(self):
        return tensorcore.compile(self.source, chip=self.chip, **self.options)

    def run(self, device, check=True):
        """Returns the written arrays, and the compiler's output."""
        if device == "sim":
            return self.run_tool(device, check)
        function = self.compile()
        said = capi.text(capi.library().tcFunctionGetDiagnostics(function._handle))
        printed = f"{self.source}{self.options} {self.places}\n"
        printed += said + function.explanation
        try:
            shapes = [array.shape for array in self.expected]
            return launch(function, self.inputs, shapes, self.places), printed
        except (AssertionError, tensorcore.Error) as error:
            error.add_note(printed)
            raise

    def _flags(self):
        for name, value in self.options.items():
            yield f"--{name.replace('_', '-')}={value}"
        for index, place in self.places.items():
            for name, values in (("shape", place.shape), ("strides", place.strides)):
                if values:
                    yield f"--{name}={index}:{','.join(map(str, values))}"
            yield f"--offset={index}:{place.offset}"

    def run_tool(self, device, check=True):
        """Runs the call through tc-run, and returns what `run` does.

        A file holds no gaps between elements, so only `check` sees writes to them.
        """
        seed = zlib.crc32(self.source.encode())
        flags = [*self._flags(), "--device", device, "--chip", self.chip]
        flags += ["--seed", seed, "--explain", *["--check"] * check]
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "f.mlir")
            source.write_text(self.source)
            files = []
            for index, value in enumerate(self.inputs):
                numpy.save(path := Path(folder, f"in{index}.npy"), value)
                files += ["--input", path]
            outputs = [Path(folder, f"out{i}.npy") for i in range(len(self.expected))]
            done = tc_run(source, *files, *(f"--output={p}" for p in outputs), *flags)
            printed = f"{self.source}{' '.join(map(str, flags))}\n"
            printed += done.stdout + done.stderr
            assert done.returncode == 0, printed
            return [numpy.load(path) for path in outputs], printed

    def execute(self, device, check=True):
        """Asserts that the results are exact, and returns the compiler's output."""
        results, printed = self.run(device, check)
        for got, expected in zip(results, self.expected, strict=True):
            numpy.testing.assert_array_equal(
                got.astype(expected.dtype), expected, printed, strict=True
            )
        return printed
