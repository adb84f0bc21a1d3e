"""Codecs, links and planning, through whole runs."""

import pytest

from fedload.errors import FedloadError
from fedload.experiment.links import Link
from fedload_lab.analysis.planning import accuracy_by_bytes, projections
from tests.support.commands import fedload
from tests.support.runs import run_unreported

CHAIN = ["difference", "top_k", "int8", "deflate"]
SHORT = {"model.lookback": "7d", "training.rounds": 3, "training.epochs": 1, "baselines": ["last_value"]}
SLOW = {"up": 40, "down": 80, "latency": 0.1}


def run(fleet, out, backend="sim", **settings):
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    return run_unreported("frugal", data=fleet, settings=SHORT | changes, backend=backend, out=out, workers=1)


@pytest.fixture(scope="module")
def coded(fleet, tmp_path_factory):
    settings = {"codecs__updates": CHAIN, "codecs__models": CHAIN, "training__clients_per_round": 2}
    settings["codecs__keep"] = 0.9  # The later models are then too large to come with their tasks.
    return [
        run(fleet, tmp_path_factory.mktemp(name), name, links__profiles=[SLOW], **settings)
        for name in ("sim", "process")
    ]


def test_a_chain_gives_the_same_bits_over_http(coded):
    sim, http = coded
    assert sim.summary["model_sha256"] == http.summary["model_sha256"]
    assert sim.metrics.equals(http.metrics)
    assert sim.summary["bytes_by_kind"]["update"] == http.summary["bytes_by_kind"]["update"] < 6 * 4 * 95 / 3


def test_links_take_their_time_really_or_on_paper(coded):
    for results, tolerance in zip(coded, (1e-5, 0.08), strict=True):
        rows = results.table("traffic").query("kind == 'model' and client == 'home-4' and round == 3")
        least = rows.bytes_up * 8 / 40_000 + rows.bytes_down * 8 / 80_000 + 0.1
        assert -0.005 <= (rows.seconds - least).min() <= tolerance  # A busy machine may delay the others.
        assert all(round.timing.transfer > 0.1 for round in results.folder.rounds())


def test_loss_by_hand():
    link = Link(up=8, down=8, latency=2, loss=0.5)  # each segment goes twice, with one round trip between
    assert link.streaming_seconds(1460, link.up) == pytest.approx(2 * 1.46 + 2)


def test_a_slow_link_misses_the_deadline_and_sim_does_not_wait(fleet, tmp_path, monkeypatch):
    monkeypatch.setattr("fedload.federation.attachments.MAX_WEIGHTS", 0)  # Each download is then a request.
    crawl = [{"client": "home-2", "link": {"up": 1, "down": 1, "latency": 50}}]
    results = run(fleet, tmp_path / "run", links__by_client=crawl, training__deadline=150)
    first, *_, last = results.folder.rounds()  # the first has the plan to fetch too
    assert (first.absent, last.absent) == ({"home-2": "missed the deadline"}, {})
    assert first.by_client["home-1"].timing.waiting == pytest.approx(150, abs=5)


def test_top_k_with_the_median_is_refused(fleet, tmp_path):
    with pytest.raises(FedloadError, match="median needs whole updates"):
        run(fleet, tmp_path / "run", codecs__updates=CHAIN, aggregation__rule="median")
    assert not (tmp_path / "run").exists()


def test_planning(coded, fleet, tmp_path):
    folder, summary = coded[0].folder, coded[0].summary
    accuracy = accuracy_by_bytes(folder)
    assert accuracy.gain_compressed.iloc[-1] == pytest.approx(summary["network_gain"]["compressed"])
    table = projections(folder, [4, 400], [3600, 900], [60 * 86_400]).set_index(["clients", "step", "days"])
    assert table.basis.tolist() == ["measured"] + ["projected"] * 4
    assert 1 - table.gain_csv[4, "15min", 60] == pytest.approx((1 - summary["network_gain"]["csv"]) / 8)
    assert summary["bytes_compared"]["server"] == summary["bytes_compared"]["clients"]
    assert summary["bytes"]["total"] < table.bytes[400, "1h", 60] < 100 * summary["bytes"]["total"]
    assert "projected    50,000" in fedload("planning", folder.path, "--clients", 50_000)


@pytest.mark.slow
def test_frugal_on_london(real_data, tmp_path):
    homes = real_data / "london" / "homes-25.csv.gz"
    fedload("import", homes, "--unit", "kWh", "--timezone", "Europe/London", "--out", tmp_path / "london")
    results = run_unreported("frugal", data=tmp_path / "london", backend="process", out=tmp_path / "run")
    assert results.summary["network_gain"]["compressed"] >= 0.6
    assert results.metrics.query("method == 'global'").rmse.mean() <= 0.288
