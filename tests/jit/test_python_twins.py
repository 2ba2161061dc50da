"""With NUMBA_DISABLE_JIT=1 the kernels run as Python, and give what they give compiled."""

import os
import subprocess
import sys

import pytest

from support.commands import ROOT, answers

RUNS = """if True:
    import sys, numpy as np, orderwood
    from orderwood.datasets import generate
    where = {"store": sys.argv[1], "ray": "off"}
    for data, scale in ((generate.line(5, 12, 3), "none"), (generate.wide(3, 18, 40), "pair")):
        orderwood.screen(data, repeats=1, folds=3, scale=scale, count=True, **where)
    orderwood.baselines(1, top=1, data=generate.line(5, 12, 3), **where)
    orderwood.compare("glass", trees=1, folds=2, algorithms="baseline", **where)
"""


@pytest.mark.slow
@pytest.mark.release
def test_both_experiments_give_the_same_rows(tmp_path):
    for name, disabled in (("compiled", "0"), ("python", "1")):
        variables = os.environ | {"NUMBA_DISABLE_JIT": disabled}
        subprocess.run(
            [sys.executable, "-W", "error::RuntimeWarning", "-c", RUNS, tmp_path / name], env=variables, check=True
        )
    for run in (1, 2, 4):
        assert answers(tmp_path / "python", run) == answers(tmp_path / "compiled", run)


@pytest.mark.parametrize(
    "chosen", ["twin and 12-0.3-best or levels-30-0.2-best", pytest.param("twin", marks=pytest.mark.slow)]
)
@pytest.mark.slow
@pytest.mark.release
def test_every_splitter_grows_the_twins_trees(chosen):
    words = [sys.executable, "-m", "pytest", "-q", ROOT / "tests/hierarchy/forest/test_growing.py", "-k", chosen]
    ended = subprocess.run(words, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout
