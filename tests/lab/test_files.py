"""Who may read what fedload writes, and what happens when it is damaged or left behind."""

import shutil
import signal
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from fedload_lab import api
from fedload_lab.importing.options import ImportOptions
from fedload_lab.report.writing import write_report
from fedload_lab.runs.exporting import export_run
from tests.support.commands import refusal, started, wait_until
from tests.support.imports import import_text, series_text
from tests.support.runs import next_forecast, run_unreported

RELEASED = Path(__file__).parents[1] / "released" / "format-1"
DAMAGES = {
    "zeros": lambda content: bytes(len(content)),
    "cut": lambda content: content[: len(content) // 2],
    "cut at a line": lambda content: content[: content.rfind(b"\n", 0, len(content) * 2 // 3) + 1],
    "zeros at the end": lambda content: content[:-40] + bytes(40),
}


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "run"
    return run_unreported("frugal", data=fleet, settings={"baselines": ["week_mean"]}, out=out)


def damaged_copy(run, tmp_path, name, damage):
    folder = shutil.copytree(run, tmp_path / "copy")
    (folder / name).write_bytes(DAMAGES[damage]((folder / name).read_bytes()))
    return api.load(folder).folder


def test_only_their_owner_can_enter_a_data_set_or_a_run(run, tmp_path):
    data = import_text(tmp_path, series_text([1, 2])).folder
    assert [folder.stat().st_mode & 0o777 for folder in (data, run.folder.path)] == [0o700, 0o700]
    assert (data / "home" / "readings.csv").stat().st_mode & 0o004  # for its container


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["metrics.csv", "plan.xz", "feeder.csv", "experiment.toml"])
def test_a_report_names_a_damaged_file(run, tmp_path, name, damage):
    with pytest.raises(FedloadError, match=f"{name} is damaged"):
        write_report([damaged_copy(run.folder.path, tmp_path, name, damage)], tmp_path / "page.html")


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["personal.npy", "feeding.json"])
def test_a_forecast_and_an_export_name_one(run, fleet, tmp_path, name, damage):
    folder = damaged_copy(run.folder.path, tmp_path, f"clients/home-1/{name}", damage)
    with pytest.raises(FedloadError, match=f"{name} is damaged"):
        next_forecast(folder, "home-1", fleet / "home-1", ImportOptions(), print)
    with pytest.raises(FedloadError, match=f"{name} is damaged"):
        export_run(folder, "home-1", tmp_path / "export")


@pytest.mark.parametrize("lines", [1, 9, 12])
def test_a_cut_table_is_named_in_a_run_with_no_checksums(tmp_path, lines):
    folder = shutil.copytree(RELEASED / "complete", tmp_path / "run")
    (folder / "metrics.csv").write_text(
        "".join((folder / "metrics.csv").read_text().splitlines(True)[:lines])
    )
    with pytest.raises(FedloadError, match=r"metrics\.csv is damaged"):
        write_report([api.load(folder).folder], tmp_path / "page.html")


def test_resume_names_a_damaged_file(tmp_path):
    folder = shutil.copytree(RELEASED / "stopped", tmp_path / "run")
    (folder / "state" / "network.json").write_text('{"house-01": {"held"')
    assert "network.json is damaged" in refusal("resume", folder)


@pytest.mark.slow
def test_the_next_import_removes_what_a_killed_one_left_and_not_what_a_live_one_holds(tmp_path):
    stamps = pd.date_range("2024", periods=5000, freq="h", tz="UTC", name="time")
    table = pd.DataFrame(np.random.default_rng(0).random((5000, 300)).round(2), stamps).add_prefix("home ")
    table.to_csv(tmp_path / "many.csv")
    with started("import", tmp_path / "many.csv", "--unit", "kW", "--out", tmp_path / "out") as command:
        # The import renames its folders, and Path.glob fails on one that vanishes during the search.
        pattern = ".*/**/readings.csv"
        [first, *_] = wait_until(lambda: glob(pattern, root_dir=tmp_path, recursive=True))  # noqa: PTH207
        command.send_signal(signal.SIGSTOP)
        import_text(tmp_path, series_text([1, 2]))
        assert (tmp_path / first).exists()
        command.kill()
    import_text(tmp_path, series_text([1, 2]))
    assert list(tmp_path.glob(".*")) == []
