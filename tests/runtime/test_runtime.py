from pathlib import Path

import pytest

from orderwood import InputError
from orderwood.errors import printable
from orderwood.runtime import runtime
from orderwood.runtime.runtime import Runtime, is_job_scratch


class Squares:
    memory = 0

    def warm_up(self):
        pass

    def run(self, batch):
        return batch**2


class Elsewhere:
    def map(self, job, batches, actors):
        return ((batch, "on Ray") for batch in batches)


@pytest.mark.parametrize(
    ("seconds_each", "workers", "here"), [(0.01, 2, 100), (1.0, 2, 1), (1.0, 1, 100), (0.1, 2, 100), (0.1, 16, 6)]
)
def test_auto_moves_to_ray_only_when_the_work_left_outweighs_starting_it(monkeypatch, seconds_each, workers, here):
    monkeypatch.setattr(runtime, "run_batches", lambda job, batches: ([job.run(batches[0])], seconds_each))
    monkeypatch.setattr(Runtime, "_started_pool", lambda self: Elsewhere())
    results = dict(Runtime("auto", workers).map(Squares(), range(100)))
    assert results == {batch: batch**2 if batch < here else "on Ray" for batch in range(100)}


@pytest.mark.parametrize("options", [{"ray": "yes"}, {"ray": "head"}, {"workers": 0}])
def test_a_bad_mode_is_refused(options):
    with pytest.raises(InputError):
        Runtime(**options)


def test_a_jobs_working_folder_is_recognised():
    assert is_job_scratch(Path("/tmp/ray/session_1/runtime_resources/working_dir_files/_ray_pkg_1/orderwood.duckdb"))
    assert not is_job_scratch(Path("/store/orderwood.duckdb"))


def test_control_characters_are_spelled_out():
    assert printable("a\x1b[31m\rb\n") == "a\\x1b[31m\\x0db\n"
