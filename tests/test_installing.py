"""Orderwood as users get it: from a wheel, over an older one, with the oldest libraries, and read-only."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pytest

from support.commands import ORDERWOOD, ROOT, lay_out, require_namespaces

pytestmark = pytest.mark.release

COMMANDS = [
    "screen optdigits --repeats 1",
    "report last",
    "compare glass --trees 5",
    "report last",
    "screen line --classifier random-forest --param n_estimators=2 --repeats 1 --folds 2",
    "fit last --output line.model",
    "export last --output cascades.parquet",
    "compact",
]


def call(*words, **options):
    ended = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout + ended.stderr


def environment(folder):
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def wheel(folder, edit=lambda source: None):
    source = folder / "source"
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, source / name)
    edit(source)
    call(sys.executable, "-m", "build", "--outdir", folder, source)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return wheel(tmp_path_factory.mktemp("wheel"))


def oldest():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [
        *project["dependencies"],
        *project["optional-dependencies"]["h5ad"],
        *project["optional-dependencies"]["xlsx"],
    ]
    return [re.sub(r">=([\d.]+).*", r"==\1", requirement) for requirement in wanted]


@pytest.mark.parametrize("versions", ["tested", "oldest"])
def test_a_clean_install_runs_outside_the_checkout(built, tmp_path, versions):
    if versions == "oldest" and sys.version_info >= (3, 12):
        pytest.skip("the oldest libraries have wheels only for the oldest Python")
    programs = environment(tmp_path / "venv")
    pins = ["--constraint", ROOT / "constraints.txt"] if versions == "tested" else oldest()
    call(programs / "pip", "install", "--quiet", "--no-compile", built, *pins)
    for command in COMMANDS:
        printed = call(
            programs / "orderwood",
            *command.split(),
            *["--ray", "off"] * command.startswith(("s", "compare")),
            cwd=tmp_path,
        )
        assert not re.search("Warning|leaked|Traceback", printed), printed
    assert "forest" in call(programs / "orderwood", "show", cwd=tmp_path)
    trusted = re.findall(r"--trust \S+", call(programs / "orderwood", "fit", "last", "-o", "line.model", cwd=tmp_path))
    predicted = call(programs / "orderwood", "predict", "line.model", "line", *" ".join(trusted).split(), cwd=tmp_path)
    assert len(predicted.splitlines()) > 400
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    assert not [name for name in ("engine", "cli", "storage", "datasets") if (packages / name).exists()]


def test_an_upgrade_runs_the_new_code_of_a_kernels_callee(built, tmp_path):
    def edit(source):
        callee, project = source / "engine" / "ordinal" / "svm" / "kernels.py", source / "pyproject.toml"
        callee.write_text(callee.read_text().replace("target[at] = value", "target[at] = value + 6"))
        project.write_text(re.sub(r'(?m)^version = ".*"', 'version = "99"', project.read_text()))

    programs = environment(tmp_path / "venv")
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    mean = (
        "import numpy as np; from orderwood.ordinal.svm.standardise import Standardiser;"
        "print(*Standardiser.fit(np.array([[1.0], [5.0]]), np.arange(2), False).mean)"
    )
    found = []
    for release in (built, wheel(tmp_path, edit)):
        call(
            programs / "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--ignore-installed" if not found else "--upgrade",
            release,
        )
        found.append(float(call(programs / "python", "-c", mean, cwd=tmp_path)))
    assert found == [3, 1 + 10 / 8]


def test_it_runs_where_neither_its_own_folder_nor_home_can_be_written(tmp_path):
    require_namespaces()
    locked, work = tmp_path / "locked", tmp_path / "work"
    lay_out(locked / "site")
    for folder in (locked / "home", work / "tmp"):
        folder.mkdir(parents=True)
    script = (
        f"ip link set lo up; mount --bind {locked} {locked}; mount -o remount,bind,ro {locked};"
        f" {ORDERWOOD} screen line --repeats 1 --ray local --workers 1; {ORDERWOOD} compare glass --trees 2 --ray off;"
        f" {ORDERWOOD} report"
    )
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": locked / "home",
        "PYTHONPATH": locked / "site",
        "TMPDIR": work / "tmp",
    }
    assert "Wrote run-2.html" in call("unshare", "--mount", "--net", "sh", "-ec", script, cwd=work, env=variables)
    assert list(work.glob("tmp/orderwood-kernels-*/*/*.kernel"))
