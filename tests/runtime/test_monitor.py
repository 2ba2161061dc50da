import re
import threading
from contextlib import nullcontext

import orderwood
from orderwood.runtime import monitor
from orderwood.runtime.monitor import Monitor


def test_without_a_terminal_a_long_stage_prints_lines_with_the_time_left(monkeypatch):
    monkeypatch.setattr(monitor, "_LINE_SECONDS", 0.01)
    watched, lines, printed = Monitor(visible=True), [], threading.Semaphore(0)
    watched.say = lambda text: (lines.append(text), printed.release())

    def next_line():
        seen = len(lines)
        while len(lines) < seen + 2:
            assert printed.acquire(timeout=20)
        return lines[-1]

    with watched.stage("Training") as report:
        assert re.fullmatch(r"Training: \d+ s so far\.", next_line())
        report(0.25)
        assert re.fullmatch(r"Training: 25% done, about \d+ s left\.", next_line())
        report(1)
        with watched.stage("Scoring"):
            assert re.fullmatch(r"Scoring: \d+ s so far\.", next_line())


def test_a_short_stage_prints_nothing(capsys):
    with Monitor(visible=True).stage("Training") as report:
        report(0.5)
    assert capsys.readouterr().err == ""


def test_the_bar_of_a_permutation_test_moves_while_it_trains(monkeypatch):
    orderwood.screen("line", repeats=1, ray="off")
    shares, stage = [], Monitor.stage

    def watching(self, title):
        return nullcontext(shares.append) if title == "Permutations" else stage(self, title)

    monkeypatch.setattr(Monitor, "stage", watching)
    orderwood.permute(1, permutations=4, ray="off")
    assert shares == sorted(shares)
    assert shares[0] < 0.3 < 0.999 < shares[-1]


def test_a_loop_in_python_is_told_each_thing_once_and_every_run_keeps_its_notices(caplog):
    for samples in (10, 11, 12):
        data = orderwood.datasets.generate.line(3, samples)
        result = orderwood.screen(data.values, data.labels, repeats=1, folds=2, ray="off")
    assert caplog.messages == ["arrays: 30 samples, 10 features, 3 classes."]
    assert result.record["notices"] == ["arrays: 36 samples, 10 features, 3 classes."]
