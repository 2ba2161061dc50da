"""Say early that a screen will take long, and what would be quicker."""

import time
from collections.abc import Sequence
from typing import Any

from orderwood import capacity
from orderwood.experiments.core.session import Session
from orderwood.matrices.forms import Matrix
from orderwood.runtime.monitor import Report, duration
from orderwood.work import Unit

LONG_SECONDS = 180.0
# The least that a unit takes for each stored value; and how long training runs before its own pace is believed.
_SECONDS_PER_VALUE, _SETTLING_SECONDS = 1e-9, 10.0
_MANY_FEATURES = 200


class Forecast:
    """At once if the size alone shows it, and else as soon as the pace does."""

    def __init__(self, session: Session, values: Matrix, units: Sequence[Unit[Any]], report: Report) -> None:
        self._session, self._report, self._started = session, report, time.monotonic()
        self._is_wide, self._said = values.shape[1] > _MANY_FEATURES, False
        if (seconds := _SECONDS_PER_VALUE * values.size * len(units)) > LONG_SECONDS:
            runtime, known = session.runtime, session.store.sizes([unit.key for unit in units if unit.key])
            workers = 1 if runtime.mode == "off" else runtime.workers or capacity.cores()
            self._say(seconds * (1 - len(known) / len(units)) / workers)

    def report(self, done: float) -> None:
        self._report(done)
        if (seconds := time.monotonic() - self._started) > _SETTLING_SECONDS and done < 0.5:
            self._say(seconds / done)

    def _say(self, seconds: float) -> None:
        if seconds > LONG_SECONDS and not self._said:
            self._said = True
            self._session.monitor.say(
                f"This screen will take {duration(seconds)} or more. Quicker: {'--components 50, ' * self._is_wide}"
                "--repeats 1, or --class for some classes; `orderwood tree DATA` trains nothing. If you stop it, "
                "what is finished is kept."
            )
