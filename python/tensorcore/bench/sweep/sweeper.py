"""Orders a sweep's work so that both the CPU and the GPU stay busy.

Compiling makes no call to the GPU, so the next workload compiles while this one is
timed. Loading a kernel does call the GPU, so it waits until nothing is being timed.
"""

import argparse
import faulthandler
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any

import tensorcore
from tensorcore.bench.cases.case import Case, UnsupportedError
from tensorcore.bench.cases.registry import case_of
from tensorcore.bench.harness.command import Options
from tensorcore.bench.harness.report import ranking
from tensorcore.bench.sweep import schedules
from tensorcore.bench.sweep.timing import ScheduleTimer
from tensorcore.bench.workloads import Workload


@dataclass
class _Job:
    workload: Workload
    case: Case
    pins: Future[list[str]]
    compiled: dict[str, Future[tensorcore.Function]] = field(default_factory=dict)


@dataclass
class Sweeper:
    arguments: argparse.Namespace
    options: Options
    target: Options
    pool: Executor
    log: Callable[[dict[str, Any]], None]

    def run(self, plan: list[tuple[Workload, list[str]]]) -> bool:
        """Sweeps each workload's schedules. Returns whether all results are correct."""
        jobs = []
        for workload, listed in plan:
            try:
                case = case_of(workload)
            except UnsupportedError as reason:
                print(f"{workload['id']}\n  unsupported: {reason}")
                continue
            jobs.append(
                _Job(workload, case, self.pool.submit(self._pins, case, listed))
            )
        right = True
        for index, job in enumerate(jobs):
            faulthandler.dump_traceback_later(self.arguments.timeout, exit=True)
            print(job.workload["id"], flush=True)
            try:
                self._compile(job)
                timer = ScheduleTimer(job.case, job.compiled, self.pool)
                for following in jobs[index + 1 : index + 2]:
                    if not following.pins.exception():
                        self._compile(following)
                right &= self._time(job.workload, timer)
                # The next workload may need this one's memory.
                del timer
            except tensorcore.Error as error:
                print(f"  failed: {error}")
                right = False
        return right

    def _pins(self, case: Case, listed: list[str]) -> list[str]:
        count, options = self.arguments.candidates, self.options | self.target
        return ["", *(listed or schedules.candidates(case.source(), count, options))]

    def _compile(self, job: _Job) -> None:
        """Starts to compile the schedules of `job` that are not yet under way."""
        for pin in job.pins.result():
            if pin not in job.compiled:
                job.compiled[pin] = self.pool.submit(self._function, job.case, pin)

    def _function(self, case: Case, pin: str) -> tensorcore.Function:
        return tensorcore.compile(case.source(pin), **self.options | self.target)

    def _time(self, workload: Workload, timer: ScheduleTimer) -> bool:
        for pin, refusal in timer.refused.items():
            print(f"  refused '{pin}': {refusal.splitlines()[0]}")
        records = []
        for record in timer.run(self.arguments.rounds):
            self.log(workload | record | {"target": self.target})
            records.append(record)
        print(*ranking(records, self.arguments.top), sep="\n")
        print(f"  {len(records)} timed, {len(timer.refused)} refused", flush=True)
        return all(record["right"] for record in records)
