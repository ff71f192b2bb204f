"""Gives each model a process, and decides when it may use the GPU.

Compiling takes minutes of a core and timing takes seconds of the GPU. So a *wave* of
models compiles side by side, and then they are timed one at a time.
"""

import contextlib
import dataclasses
import enum
import multiprocessing
import os
import re
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path

from tensorcore.bench.models.catalog import Model
from tensorcore.bench.models.outcome import ModelOutcome


class Access(enum.Enum):
    """What may run beside a stage."""

    # Anything may.
    SHARED = enum.auto()
    # Only shared stages may.
    IN_TURN = enum.auto()
    # Nothing may. Such a stage waits until no model has other work left.
    ALONE = enum.auto()


# A stage's access, and words that complete "the model failed while".
Stage = tuple[Access, str]
# This generator fills in a model's outcome, and may write to the given directory. It
# yields each stage beforehand, and is resumed once that stage may run.
Stages = Callable[[Model, ModelOutcome, Path], Iterator[Stage]]

_FIRST_STAGE = Access.SHARED, "being built"
# A stage that runs alone holds up all other models, so it gets only this share of the
# time-out.
_ALONE_SHARE = 0.25
_OUT_OF_MEMORY = re.compile("out.of.memory|alloc_failed", re.IGNORECASE)


def _work(parent: Connection, stages: Stages, model: Model, scratch: Path) -> None:
    outcome, stage = ModelOutcome(model.id, model.group), _FIRST_STAGE
    try:
        for stage in stages(model, outcome, scratch):
            parent.send((outcome, stage))
            parent.recv()
    except Exception as error:
        traceback.print_exc(limit=-4, chain=False)
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        outcome.void.append(f"it failed while {stage[1]}: {reason[:400]}")
    parent.send((outcome, None))


class _Worker:
    """A model's process, as its parent sees it."""

    def __init__(
        self, stages: Stages, model: Model, cores: list[int], timeout: float
    ) -> None:
        self.model, self.outcome = model, ModelOutcome(model.id, model.group)
        self.access, self._doing = _FIRST_STAGE
        self.is_running = True
        self.deadline = time.monotonic() + timeout
        self._timeout, self._waiting_since = timeout, 0.0
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        arguments = theirs, stages, model, Path(self._scratch.name)
        self._process = context.Process(target=_work, args=arguments)
        # The process inherits its cores, as libraries size their pools on import.
        all_cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cores)
        try:
            self._process.start()
        finally:
            os.sched_setaffinity(0, all_cores)
        theirs.close()

    def resume(self) -> None:
        now = time.monotonic()
        self.deadline += now - self._waiting_since
        if self.access is Access.ALONE:
            self.deadline = now + self._timeout * _ALONE_SHARE
        self.is_running = True
        # If the process has died meanwhile, `has_ended` finds that out.
        with contextlib.suppress(OSError):
            self.connection.send(None)

    def has_ended(self) -> bool:
        """Takes the news of a running process, without waiting for any."""
        if not self.connection.poll():
            if is_late := time.monotonic() >= self.deadline:
                self.outcome.void.append(f"it ran out of time while {self._doing}")
            return is_late
        try:
            self.outcome, stage = self.connection.recv()
        except (EOFError, OSError):
            self._process.join(1)
            status = self._process.exitcode
            self.outcome.void.append(f"it died while {self._doing}, with {status=}")
            return True
        if stage:
            self.access, self._doing = stage
            self.is_running, self._waiting_since = False, time.monotonic()
        return stage is None

    def close(self) -> None:
        """Ends the process, and with it any kernel that still runs."""
        # A moment lets it release its semaphores. A whole exit would take seconds.
        self._process.join(0.1)
        self._process.kill()
        self._process.join()
        self.connection.close()
        self._scratch.cleanup()


def _resume_those_that_may_run(workers: Sequence[_Worker]) -> None:
    def is_running(*kinds: Access) -> bool:
        return any(worker.is_running and worker.access in kinds for worker in workers)

    for worker in workers:
        if not worker.is_running and (
            worker.access is Access.SHARED
            or (worker.access is Access.IN_TURN and not is_running(Access.IN_TURN))
        ):
            worker.resume()
    # The first models are those that train, which find the most memory at the end.
    if not is_running(*Access):
        workers[-1].resume()


def _run_wave(
    models: Sequence[Model], stages: Stages, timeout: float
) -> Iterator[tuple[Model, ModelOutcome]]:
    cores = sorted(os.sched_getaffinity(0))
    workers: list[_Worker] = []
    try:
        for index, model in enumerate(models):
            # With cores of its own, a model's compilers get equal resources.
            own = cores[index % len(cores) :: len(models)]
            workers.append(_Worker(stages, model, own, timeout))
        while workers:
            _resume_those_that_may_run(workers)
            running = [worker for worker in workers if worker.is_running]
            seconds = min(worker.deadline for worker in running) - time.monotonic()
            wait([worker.connection for worker in running], max(0, seconds))
            for worker in filter(_Worker.has_ended, running):
                worker.close()
                workers.remove(worker)
                yield worker.model, worker.outcome
    finally:
        for worker in workers:
            worker.close()


def take_wave(pending: list[Model], jobs: int, gib: float) -> list[Model]:
    """Removes and returns the first model, and up to `jobs` in all that fit `gib`."""
    wave: list[Model] = []
    for model in list(pending):
        if not wave or (len(wave) < jobs and model.gib <= gib):
            wave.append(model)
            pending.remove(model)
            gib -= model.gib
    return wave


def run(
    models: Sequence[Model], stages: Stages, *, jobs: int, gib: float, timeout: float
) -> Iterator[ModelOutcome]:
    """Yields each model's outcome as soon as it has one, whatever befalls the others.

    A model has `timeout` seconds, which do not run while it waits for other models.
    """
    # Training takes longest to compile, so it starts first and gets any spare cores.
    pending = sorted(models, key=lambda model: not model.trains)
    while pending:
        wave = take_wave(pending, jobs, gib)
        for model, outcome in _run_wave(wave, stages, timeout):
            if len(wave) > 1 and any(map(_OUT_OF_MEMORY.search, outcome.void)):
                print(f"{model.id} ran out of memory, and will run again", flush=True)
                pending.append(dataclasses.replace(model, gib=2 * model.gib))
            else:
                yield outcome
