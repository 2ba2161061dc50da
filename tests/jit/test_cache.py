import os
import subprocess
import sys

import pytest

from orderwood.sources import source_digest
from support.commands import lay_out

# The kernel lies in standardise.py, and calls `fill` of another file.
MEAN = """if True:
    import numpy as np
    from orderwood.ordinal.svm import standardise
    [mean] = standardise.Standardiser.fit(np.array([[1.0], [5.0]]), np.arange(2), False).mean
    print(mean, len(standardise._moments.stats.cache_hits))
"""


@pytest.fixture
def installed(tmp_path):
    return lay_out(tmp_path / "site") / "orderwood"


def python(installed, code, **variables):
    variables = os.environ | {"PYTHONPATH": str(installed.parent), "NUMBA_CACHE_DIR": ""} | variables
    return subprocess.run(
        [sys.executable, "-c", code], env=variables, check=True, capture_output=True, text=True
    ).stdout


def test_a_change_to_a_callee_or_to_the_cached_file_compiles_the_kernel_again(installed):
    assert [python(installed, MEAN) for _ in range(2)] == ["3.0 0\n", "3.0 1\n"]
    [kernel] = installed.glob("jit/__pycache__/*.kernel")
    kernel.write_bytes(kernel.read_bytes()[:-100] + bytes(100))
    assert python(installed, MEAN) == "3.0 0\n"
    callee = installed / "ordinal" / "svm" / "kernels.py"
    callee.write_text(callee.read_text().replace("target[at] = value", "target[at] = value + 6"))
    assert python(installed, MEAN) == "2.25 0\n"  # the sum and the count now start at 6: 1 + 10 / 8


def test_a_checkout_and_an_installed_copy_have_the_same_digest(installed):
    assert python(installed, "from orderwood.sources import *; print(source_digest())").strip() == source_digest()


def test_no_kernel_is_kept_in_a_temporary_folder_that_others_can_write(installed, tmp_path):
    shared = tmp_path / f"orderwood-kernels-{os.getuid()}"
    shared.mkdir()
    shared.chmod(0o777)
    assert python(installed, MEAN, NUMBA_CACHE_DIR="/dev/null/cache", TMPDIR=str(tmp_path)) == "3.0 0\n"
    assert list(shared.iterdir()) == []
