import base64
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape
from playwright.sync_api import expect

from fedload.series.readings import write_readings
from fedload_lab import api
from fedload_lab.analysis.verdict import Verdict
from fedload_lab.report.drawing import shortened
from fedload_lab.report.labels import label_runs
from fedload_lab.report.run_view import RunView
from fedload_lab.report.writing import write_report
from tests.support.browser import ODD_NAME, browser_page, fits
from tests.support.commands import CHECKOUT, fedload, refusal
from tests.support.fleets import daily_load, make_readings, write_fleet
from tests.support.runs import run_unreported
from tests.support.stations import SHADED, SOLAR, SUNNY, write_stations

NAMES = [ODD_NAME, "=cmd_$x$", "oak-lane", "zinc-works"]
LONG_ID = "0123456789abcdef" * 4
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
    return "".join([html, *figures, *(file.read_text() for file in page.with_suffix("").glob("*[!f]"))])


def test_it_leads_with_the_answer(run):
    errors = run.metrics.groupby("method").rmse.mean()
    answer = (run.folder.path / "report.html").read_text().partition('<section id="section-2">')[0]
    assert f"training alone (local, {errors['local']:.4f} kW)</div>" in answer
    assert all(escape(sentence) in answer for sentence in Verdict([run.folder]).sentences()[1:])
    assert all(
        part in answer for part in ("The next 1h", "secret-street", "Absent from some", "on the summed load")
    )
    assert f"mean RMSE of {errors['adaptive']:.4f} kW" in answer
    assert f"{run.summary['bytes']['total'] / 4000:.1f} kB</strong> a client" in answer
    assert "names clients and shows their readings" in answer


def test_odd_names_stay_text_in_every_file(run):
    files = run.folder.path / "report"
    table = pd.read_csv(files / "clients.csv").set_index("client").loc[[ODD_NAME, "'=cmd_$x$", *NAMES[2:]]]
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
    assert ("data-days=" in whole, "data-days=" in shared) == (True, False)


@pytest.mark.slow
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


def test_compared_runs_are_named_by_what_tells_them_apart(run, fleet, tmp_path):
    def labels(*runs, is_shared=False):
        return label_runs([RunView(each.folder, is_shared) for each in runs])

    first, other = (
        run_unreported(
            "frugal", data=fleet, settings={"baselines": [], "seed": seed} | more, out=tmp_path / name
        )
        for name, seed, more in [("a", 0, {}), ("b", 1, {"training.epochs": 2})]
    )
    assert labels(first, other) == ["training.epochs=10", "training.epochs=2"]
    assert labels(run, first) == ["first", "a"]
    assert labels(first, first) == ["as given", "as given, repeat 2"]
    changed, plain = labels(run, first, is_shared=True)
    assert (changed.startswith("frugal, "), len(changed) < 40, plain) == (True, True, "frugal")
    write_report([first.folder, other.folder], tmp_path / "both.html")
    assert "since they share no seed" in (tmp_path / "both.html").read_text()
    first.folder.write_summary(first.folder.summary().model_copy(update={"backend": "docker"}))
    assert labels(first, other) == ["training.epochs=10, on docker", "training.epochs=2, on sim"]


@given(st.sets(st.tuples(st.integers(0, 60), st.text("ab", max_size=3)), min_size=1, max_size=9))
def test_long_ids_stay_apart_when_shortened(parts):
    ids = {"x" * length + middle + "y" * (60 - length) for length, middle in parts}
    labels = shortened(ids)
    assert len(set(labels)) == len(ids)
    assert max(map(len, labels)) <= 28


@pytest.fixture(scope="module")
def broad(tmp_path_factory):
    """A run with every method and long ids, in California. One home has a spike at 18:00 on 27 January."""
    folder = tmp_path_factory.mktemp("broad")
    for seed, name in enumerate([*NAMES, LONG_ID]):
        power = daily_load(seed)
        power[27 * 24 + 2] += 9 * (name == "oak-lane")
        write_readings(folder / "data" / name, make_readings(power, timezone="America/Los_Angeles"))
    baselines = ["last_value", "previous_day", "week_mean", "local", "pooled", "pooled_trees"]
    settings = SETTINGS | {"baselines": baselines, "personalization.epochs": [1, 2], "faults.dropout": 0.3}
    runs = [
        api.run("frugal", data=folder / "data", settings=settings | more, out=folder / name)
        for name, more in [
            ("one", {}),
            ("two", {"training.learning_rate": 0.01, "aggregation.rule": "trimmed_mean"}),
        ]
    ]
    write_report([each.folder for each in runs], folder / "both.html")
    return folder


@pytest.mark.slow
def test_a_reader_finds_the_worst_client_and_its_worst_day(broad):
    with browser_page() as page:
        page.goto((broad / "one/report.html").as_uri())
        table = page.locator("#clients")
        table.get_by_role("button", name="adaptive").click()
        errors = (
            api.load(broad / "one").metrics.query("method == 'adaptive'").sort_values("rmse", ascending=False)
        )
        assert table.locator("td:first-child").all_inner_texts() == errors["client"].str.lstrip("'").tolist()
        table.get_by_role("button", name="oak-lane").press("Enter")
        expect(page.locator("#picked")).to_contain_text(
            "oak-lane, in kW and local time (America/Los_Angeles)"
        )
        worst = page.locator("#days svg").first
        expect(worst).to_contain_text("27 Jan 2024")
        points = re.findall(r"([\d.]+),([\d.]+)", worst.locator(".reading").get_attribute("d"))
        peak, _ = min(points, key=lambda point: float(point[1]))
        assert worst.get_by_text("18:00").get_attribute("x") == peak
        page.get_by_label("Client", exact=True).fill(ODD_NAME)
        expect(page.locator("#picked")).to_contain_text(ODD_NAME)
        assert page.locator("b").count() == 0

        links = page.locator("figcaption a").evaluate_all(
            "links => links.map(link => link.getAttribute('href'))"
        )
        assert {broad / "one" / link for link in links} == set(broad.glob("one/report/[!.]*"))
        for width in 1280, 390:
            assert fits(page, width)
            page.wait_for_function(
                "() => [...document.images].every(image => image.complete && image.naturalWidth)"
            )
            assert page.evaluate(
                "[...document.images].every(image => image.getBoundingClientRect().right <= innerWidth)"
            )
        expect(table.locator(".hint")).to_be_visible()
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(22, 22, 22)")
        assert page.errors == []
        assert [url for url in page.asked if not url.startswith("data:")] == [page.url]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["one/report.html", "both.html"])
def test_a_printed_page_has_every_column(broad, tmp_path, name):
    with browser_page() as page:
        page.goto((broad / name).as_uri())
        headers = page.locator("thead tr").evaluate_all("rows => rows.map(row => row.textContent)")
        page.pdf(path=tmp_path / "page.pdf", format="A4")
    printed = "".join(tool("pdftotext", "-raw", tmp_path / "page.pdf", "-").split())
    assert len(headers) >= 4
    for header in headers:
        assert "".join(header.split()) in printed
    # Chromium shrinks a page that is too wide, which would make the title smaller.
    title = re.search(
        r'yMin="([\d.]+)" xMax="[\d.]+" yMax="([\d.]+)">fedload:',
        tool("pdftotext", "-bbox", tmp_path / "page.pdf", "-"),
    )
    assert float(title[2]) - float(title[1]) > 21


@pytest.mark.slow
def test_latex_takes_the_tables_and_the_figures(broad, tmp_path):
    files = [file for folder in ("one/report", "both") for file in sorted(broad.glob(f"{folder}/*"))]
    commands = {".tex": r"\input", ".pdf": r"\includegraphics[width=\textwidth]"}
    body = [f"{commands[file.suffix]}{{{file}}}\n\n" for file in files if file.suffix in commands]
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\pdfpagewidth=60cm\begin{document}"
    (tmp_path / "paper.tex").write_text("".join([start, *body, r"\end{document}"]))
    tool(
        "pdflatex",
        "-halt-on-error",
        "-interaction=batchmode",
        "-output-directory",
        tmp_path,
        tmp_path / "paper.tex",
    )
    printed = tool("pdftotext", "-layout", tmp_path / "paper.pdf", "-")
    assert all(text in printed for text in (ODD_NAME, "$x$", "validation RMSE", "WMAPE, %"))


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"{name} is not on the PATH")
    return subprocess.run([name, *arguments], check=True, capture_output=True, text=True).stdout
