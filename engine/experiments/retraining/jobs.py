"""Several jobs as one, so that they share the workers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from orderwood.work import Job, Unit


@dataclass(frozen=True, eq=False)
class Jobs:
    """Jobs on the same samples. A spec is a job's number and its own."""

    jobs: Sequence[Job[list[Any], list[bytes]]]

    @cached_property
    def memory(self) -> int:
        return max(job.memory for job in self.jobs)

    def warm_up(self) -> None:
        for job in {type(job): job for job in self.jobs}.values():
            job.warm_up()

    def run(self, specs: list[tuple[int, Hashable, Any]]) -> list[bytes]:
        calls = groupby(specs, lambda spec: spec[:2])
        return [result for (number, _), own in calls for result in self.jobs[number].run([spec[2] for spec in own])]

    @staticmethod
    def units(number: int, own: Sequence[Unit[Any]], together: int = 1) -> list[Unit[Any]]:
        """The units of job `number`, with `together` of its batches to a batch."""
        return [
            Unit(unit.key, (number, batch, unit.spec), (number, place // together))
            for place, (batch, units) in enumerate(groupby(own, lambda unit: unit.batch))
            for unit in units
        ]
