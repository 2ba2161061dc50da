"""No output replaces an input, a store or its side files."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import orderwood
from support.commands import run


@pytest.fixture
def screened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text("id,x\n" + "".join(f"s{at},{at % 2 * 9 + at / 20}\n" for at in range(12)))
    (tmp_path / "sheet.csv").write_text("id,stage\n" + "".join(f"s{at},{'ab'[at % 2]}\n" for at in range(12)))
    (tmp_path / "folds.csv").write_text("".join(f"{at // 6}\n" for at in range(12)))
    return orderwood.screen("d.csv", samples="sheet.csv", label="stage", folds_file="folds.csv", ray="off")


def test_no_command_writes_over_what_cannot_be_made_again(screened, store, tmp_path):
    orderwood.Store("other.csv").prepare()
    model = orderwood.fit_cascade(screened)
    model.save("model.csv")
    (tmp_path / "link.csv").symlink_to("d.csv")
    (tmp_path / "hard.html").hardlink_to("d.csv")
    (journal := tmp_path / f"{store.name}.run-0").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    writers = [
        lambda name: orderwood.export(1, name, format="csv"),
        lambda name: orderwood.report(1, name),
        lambda name: orderwood.sql(f"COPY runs TO '{name}'", allow_files=True),
        lambda name: orderwood.sql(f"COPY runs TO '{name}' (USE_TMP_FILE false)"),
    ]
    names = ["d.csv", "sheet.csv", "folds.csv", "link.csv", "hard.html", "other.csv", "other.csv.wal", store]
    for name in [*names, f"{store}.wal", journal / "1.units.arrow", "model.csv"]:
        for write in writers + [model.save] * (name != "model.csv"):
            with pytest.raises(orderwood.InputError, match=r"Name another|Choose another"):
                write(name)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_the_input_of_another_run_is_spared_too(screened):
    orderwood.screen("line", repeats=1, ray="off")
    assert "input of a run" in run("export", 2, "-o", "d.csv", expect=2)[1]


def test_a_link_is_written_through_and_a_file_keeps_its_permissions(screened, tmp_path):
    (target := tmp_path / "private.csv").write_text("an earlier export")
    target.chmod(0o600)
    (tmp_path / "link.csv").symlink_to(target)
    orderwood.export(1, "link.csv")
    assert (tmp_path / "link.csv").is_symlink()
    assert (target.read_text()[:6], stat.S_IMODE(target.stat().st_mode)) == ("length", 0o600)


@pytest.mark.parametrize(
    ("form", "start"), [("csv", b"length"), ("parquet", b"PAR1"), ("html", b"<!"), ("model", b"PK")]
)
def test_a_pipe_is_written_to_and_stays_a_pipe(screened, tmp_path, form, start):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as reader:
        received = reader.submit(pipe.read_bytes)
        writers = {"html": lambda: orderwood.report(1, pipe), "model": lambda: orderwood.fit_cascade(1).save(pipe)}
        writers.get(form, lambda: orderwood.export(1, pipe, format=form))()
    assert received.result().startswith(start)
    assert pipe.is_fifo()


def test_standard_output_is_added_to_where_it_is_a_file(screened, tmp_path):
    (log := tmp_path / "log").write_text("before\n")
    with log.open("a") as stream:
        run("export", 1, "-o", "/dev/stdout", "--format", "csv", stdout=stream)
    assert log.read_text().startswith("before\nlength,")
