import base64
import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from markupsafe import escape

from fedload_lab import api
from fedload_lab.analysis.verdict import Verdict
from fedload_lab.report.writing import write_report
from tests.support.browser import ODD_NAME, browser_page, fits
from tests.support.commands import CHECKOUT, fedload, refusal
from tests.support.fleets import write_fleet
from tests.support.runs import run_unreported
from tests.support.stations import SHADED, SOLAR, SUNNY, write_stations

NAMES = [ODD_NAME, "=cmd_$x$", "oak-lane", "zinc-works"]
SETTINGS = {"model.lookback": "7d", "model.band": True, "training.rounds": 4, "training.epochs": 1}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return write_fleet(tmp_path_factory.mktemp("secret-street"), NAMES)


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    faults = {
        "faults.dropout": 0.3,
        "faults.slow": 0.3,
        "training.deadline": 30,
        "data.test_clients": NAMES[-1:],
    }
    return api.run(
        "frugal", data=fleet, settings=SETTINGS | faults, out=tmp_path_factory.mktemp("runs") / "first"
    )


def all_text(page):
    """With that of its figures, and of the files beside it."""
    html = page.read_text()
    figures = [
        base64.b64decode(content).decode() for content in re.findall(r"svg\+xml;base64,([^\"]*)", html)
    ]
    return "".join([html, *figures, *(file.read_text() for file in page.with_suffix("").iterdir())])


def test_it_leads_with_the_answer(run):
    errors = run.metrics.groupby("method").rmse.mean()
    answer = (run.folder.path / "report.html").read_text().partition('<section id="section-2">')[0]
    assert f"training alone (local, {errors['local']:.4f} kW)</div>" in answer
    assert all(escape(sentence) in answer for sentence in Verdict([run.folder]).sentences())
    assert f"mean RMSE of {errors['adaptive']:.4f} kW" in answer
    assert f"{run.summary['bytes']['total'] / 4000:.1f} kB</strong> a client" in answer
    assert "names clients and shows their readings" in answer


def test_odd_names_stay_text_in_every_file(run):
    files = run.folder.path / "report"
    table = pd.read_csv(files / "clients.csv").set_index("client")
    assert table.index.tolist() == [ODD_NAME, "'=cmd_$x$", *NAMES[2:]]
    assert table["global"].tolist() == run.metrics.query("method == 'global'").rmse.tolist()
    latex = (files / "clients.tex").read_text()
    assert "\n\\textless{}b\\textgreater{}\\&=1+1 & training & " in latex
    assert "\n=cmd\\_\\$x\\$ & " in latex
    labels = set(ElementTree.parse(files / "timeline.svg").getroot().itertext())
    assert {*NAMES, "trained", "late", "dropped out"} <= labels
    assert "80% band of adaptive" in (files / "week-testing.svg").read_text()


def test_one_to_share_has_no_id_path_or_curve(run):
    fedload("report", run.folder.path, "--share")
    shared, whole = (all_text(run.folder.path / name) for name in ("report-shared.html", "report.html"))
    for secret in "=1+1", "cmd", "oak-lane", "zinc-works", "secret-street", "actual":
        assert (secret in whole, secret in shared) == (True, False)
    assert "client 4" in shared


def test_a_new_report_keeps_the_users_files_and_removes_its_own(run, tmp_path):
    write_report([run.folder], page := tmp_path / "page.html")
    assert [path.stat().st_mode & 0o077 for path in (page, tmp_path / "page")] == [0, 0]
    (tmp_path / "page" / "notes.tex").write_text("mine")
    write_report([run.folder], page, is_shared=True)
    assert (tmp_path / "page" / "notes.tex").read_text() == "mine"
    assert not list(tmp_path.glob("page/week-*"))


def test_one_to_share_names_no_source_and_no_file_of_the_users(fleet, tmp_path):
    (tmp_path / "acme_trial.py").write_text(
        "from fedload.basics import Document\n"
        "from fedload.federation.rules.base import Rule\n"
        "class Settings(Document):\n    site: str = 'acme-north'\n"
        "acme_rule = Rule(lambda round, _: (round.plain_mean(), {}), Settings)\n"
    )
    settings = {"data.source": "Ask ACME", "aggregation.rule": f"{tmp_path}/acme_trial.py:acme_rule"}
    own = run_unreported("frugal", data=fleet, settings=settings | {"baselines": []}, out=tmp_path / "run")
    write_report([own.folder], tmp_path / "page.html", is_shared=True)
    assert "acme" in own.folder.experiment_file.read_text()
    assert "acme" not in re.sub(r"base64,[^\"]*", "", all_text(tmp_path / "page.html")).lower()


@pytest.mark.slow
def test_a_sweep_and_any_runs_side_by_side(run, fleet, tmp_path):
    varied = [
        "--vary",
        "training.epochs=1,3",
        "--seeds",
        2,
        "--set",
        "model.lookback=7d",
        "--set",
        "baselines=[]",
    ]
    varied += ["--role", "test", "--set", f"aggregation.rule={CHECKOUT}/examples/scaffold.py:scaffold"]
    assert "Report: " in fedload("sweep", "frugal", "--data", fleet, *varied, "--out", tmp_path / "sweep")
    answer = pd.read_csv(tmp_path / "sweep/report/answer.csv")
    expected = pd.read_csv(tmp_path / "sweep/comparison.csv").query("method == 'adaptive'")
    assert answer.setting.tolist() == expected.setting.tolist() == ["training.epochs=1", "training.epochs=3"]
    assert answer["RMSE, kW"].tolist() == pytest.approx(expected.test.tolist())
    fedload("report", tmp_path / "sweep", "--share")
    assert (tmp_path / "sweep/report-shared/comparison.csv").read_text() == (
        tmp_path / "sweep/comparison.csv"
    ).read_text()

    fedload("report", run.folder.path, tmp_path / "sweep", "--share", "--out", tmp_path / "all.html")
    assert pd.read_csv(tmp_path / "all/answer.csv").runs.tolist() == [1, 2, 2]
    assert "zinc-works" not in all_text(tmp_path / "all.html")
    assert "is in the way" in refusal("report", run.folder.path, "--out", tmp_path / "sweep.html")


@pytest.mark.slow
def test_clusters_and_shapley_values(tmp_path):
    data = write_stations(tmp_path / "stations", SUNNY[:2] + SHADED[:2])
    run = run_unreported("xcfl", data=data, settings=SOLAR, out=tmp_path / "run")
    write_report([run.folder], tmp_path / "report.html")
    assert pd.read_csv(tmp_path / "report/clusters.csv").clients.tolist() == [2, 2]
    assert pd.read_csv(tmp_path / "report/importance.csv").fleet.sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
def test_in_a_browser(run):
    with browser_page() as page:
        page.goto((run.folder.path / "report.html").as_uri())
        assert page.locator("#clients td").first.inner_text() == ODD_NAME
        assert page.locator("b").count() == 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        assert fits(page, 1280)
        assert fits(page, 375)
        assert page.errors == []
        assert [url for url in page.asked if not url.startswith("data:")] == [page.url]
