"""One testbed through its life, in order: `docker compose up`, other experiments, kills, a stop."""

import json
import os
import re
import socket
import subprocess

import pytest
from playwright.sync_api import expect

from fedload_lab.backends.docker.compose_file import service_name
from tests.lab.test_own_methods import OWN, QUICK
from tests.support.browser import browser_page
from tests.support.chaos import MASKED, outcome, stateful
from tests.support.commands import CHECKOUT, fedload, refusal, started, summary_of, wait_until
from tests.support.fleets import tiny_arguments, write_fleet
from tests.support.rules import write_rule
from tests.support.runs import run_unreported
from tests.support.stations import SCAFFOLD, SHADED, SOLAR, SUNNY, write_stations

pytestmark = pytest.mark.docker
PROJECT = f"fedload-test-{os.getpid()}"
ODD_NAMES = ["Home 1: $HOME", "home-2", "server", "zz-4"]


def docker(*arguments):
    done = subprocess.run(["docker", *arguments], cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def containers():
    ids = docker("ps", "--all", "--quiet", "--filter", f"label=com.docker.compose.project={PROJECT}").split()
    found = json.loads(docker("inspect", *ids))
    return {each["Config"]["Labels"]["com.docker.compose.service"]: each for each in found}


def shell(service, script):
    return docker("exec", containers()[service]["Id"], "sh", "-c", script).strip()


@pytest.fixture(scope="module", autouse=True)
def testbed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMPOSE_PROJECT_NAME", PROJECT)
        patch.setenv("FEDLOAD_PORT", "0")  # any free one
        try:
            docker("compose", "up", "--detach", "--build")
            yield
        finally:
            docker("compose", "down", "--remove-orphans")
            if volumes := docker("volume", "ls", "--quiet", "--filter", f"name={PROJECT}_").split():
                docker("volume", "rm", *volumes)


@pytest.fixture(scope="module")
def odd_fleet(tmp_path_factory):
    return write_fleet(tmp_path_factory.mktemp("odd fleet"), ODD_NAMES)


def test_up_alone_shows_rounds():
    wait_until(lambda: re.search("is complete|is stopped", docker("compose", "logs", "server")), 600)
    assert len(re.findall(r"round +\d +5 clients +RMSE", docker("compose", "logs", "server"))) == 5


def test_containers_are_healthy_unprivileged_and_apart():
    found = containers()
    assert found.pop("enroll")["State"]["ExitCode"] == 0
    assert [each["State"]["Health"]["Status"] for each in found.values()] == ["healthy"] * 18
    assert found["server"]["NetworkSettings"]["Ports"]["8000/tcp"][0]["HostIp"] == "127.0.0.1"
    search = "find / -path /proc -prune -o -name readings.csv -print 2>/dev/null; true"
    assert shell("server", search) == ""
    for house in "house-01", "house-17":
        # The others are its own copies, one for each of its latest runs.
        assert len(set(shell(house, f"({search}) | xargs md5sum | cut -c1-32").split())) == 1
        assert (
            shell(house, "cat /readings/readings.csv")
            == (CHECKOUT / "data/fontana" / house / "readings.csv").read_text().strip()
        )
        assert [mount["RW"] for mount in found[house]["Mounts"] if mount["Type"] == "bind"] == [False]
        packages = shell(house, "ls /venv/lib/*/site-packages")
        assert "ai_edge_litert" in packages
        assert not re.search("tensorflow|keras", packages)
    assert {shell(service, "id -u") for service in ("server", "house-01", "house-17")} == {"10001"}
    for each in found.values():
        assert (each["HostConfig"]["ReadonlyRootfs"], each["HostConfig"]["CapDrop"]) == (True, ["ALL"])
    assert shell("house-01", "cat /state/token") != shell("house-02", "cat /state/token")


def test_open_gives_a_link_to_the_published_port():
    [link] = fedload("open").splitlines()
    port = containers()["server"]["NetworkSettings"]["Ports"]["8000/tcp"][0]["HostPort"]
    assert link.startswith(f"http://127.0.0.1:{port}/v1/live/")
    with browser_page() as page:
        page.goto(link)
        expect(page.locator("#title")).to_contain_text("paper, scenario 1")
        expect(page.locator("#verdict")).to_contain_text("the best naive forecast that ran")
        expect(page.locator("#fleet")).to_have_text("Clients: 17 of 17 connected")
        assert "round  5" in fedload(*page.locator("#commands").inner_text().splitlines()[0].split()[1:])
        docker("kill", containers()["house-05"]["Id"])
        expect(page.locator("#clients .not-connected")).to_contain_text("house-05", timeout=10_000)
        docker("start", containers()["house-05"]["Id"])
        expect(page.locator("#fleet")).to_have_text("Clients: 17 of 17 connected", timeout=30_000)


def test_a_client_stays_under_150_mb_on_the_papers_model():
    for house in "house-01", "house-17":
        assert int(shell(house, "grep VmHWM /proc/1/status").split()[1]) * 1024 < 150e6


def test_a_schedule_replays_the_bundled_homes_last_days():
    quick = ["model.name=linear", "training.rounds=1", "personalization.epochs=[]"]
    printed = fedload("schedule", "feeder", "--start", "2017-07-29", *(f"--set={each}" for each in quick))
    assert "10:00 UTC-08:00" in printed
    listed = wait_until(lambda: " ended " in (text := fedload("schedule", "--list")) and text, 300)
    assert "2017-07-31  17 of 17 clients forecast" in listed
    assert fedload("schedule", "--forecasts").count("\nall,2017-08-0") == 24
    with browser_page() as page:
        page.goto(fedload("open").strip())
        expect(page.locator("#feeders svg")).to_contain_text("all, kW, with its 80% band")
        assert page.errors == []
    assert "2017-07-30.csv" in shell("house-17", "ls /state/replayed")
    assert int(shell("house-01", "grep VmHWM /proc/1/status").split()[1]) * 1024 < 150e6


def test_other_data_gets_other_containers_and_every_back_end_the_same_model(odd_fleet, tmp_path):
    for backend in "docker", "process", "sim":
        fedload(*tiny_arguments(odd_fleet, tmp_path / backend, "--backend", backend))
    assert set(containers()) == {"server", "enroll", *map(service_name, ODD_NAMES)}
    for backend in "process", "sim":
        assert (
            summary_of(tmp_path / backend)["model_sha256"] == summary_of(tmp_path / "docker")["model_sha256"]
        )
        for name in "metrics.csv", f"clients/{ODD_NAMES[0]}/forecasts.csv":
            assert (tmp_path / backend / name).read_bytes() == (tmp_path / "docker" / name).read_bytes()
    assert {path.stat().st_uid for path in (tmp_path / "docker").rglob("*")} == {os.getuid()}

    standing = {each["Id"] for each in containers().values()}
    assert "since a Docker engine answers" in fedload(
        *tiny_arguments(odd_fleet, tmp_path / "seed", "--backend", "auto", "--seed", 1)
    )
    assert summary_of(tmp_path / "seed")["model_sha256"] != summary_of(tmp_path / "docker")["model_sha256"]
    assert {each["Id"] for each in containers().values()} == standing


def test_the_first_run_can_be_collected_after_its_containers_are_gone(tmp_path):
    assert "Network gain" in fedload("collect", "--out", tmp_path)
    bundled = [run for run in tmp_path.iterdir() if "house-01" in summary_of(run)["roles"]]
    [first] = [run for run in bundled if summary_of(run)["rounds"] == 5]  # The schedule trained too.
    assert len(list(first.glob("clients/house-*/forecasts.csv"))) == 17
    assert "Network gain" not in fedload("collect", "--out", tmp_path)


def test_a_users_own_model_with_a_band_and_private_layers(odd_fleet, tmp_path):
    settings = [
        "model.band=true",
        "model.encoder=profile",
        "model.lookback=14d",
        'personalization.private_layers=["skip"]',
    ]
    (tmp_path / "my model.py").write_text("from fedload.models.dense import build\n")
    (tmp_path / "my model.py").chmod(0o644)
    more = [
        word
        for setting in (*settings, f"model.name={tmp_path}/my model.py:build")
        for word in ("--set", setting)
    ]
    for backend in "docker", "sim":
        fedload(*tiny_arguments(odd_fleet, tmp_path / backend, "--backend", backend, *more))
    for name in "model.npy", "metrics.csv":
        assert (tmp_path / "docker" / name).read_bytes() == (tmp_path / "sim" / name).read_bytes()


@pytest.mark.parametrize("method", ["xcfl", "scaffold"])
def test_clusters_and_a_rule_with_state_give_the_same_bits_everywhere(tmp_path, method):
    data = write_stations(tmp_path / "stations", SUNNY[:2] + SHADED[:2])
    for backend in "docker", "process", "sim":
        run_unreported(
            "xcfl",
            data=data,
            settings=SOLAR | (SCAFFOLD if method == "scaffold" else {}),
            backend=backend,
            out=tmp_path / backend,
        )
    assert (
        len({summary_of(tmp_path / backend)["model_sha256"] for backend in ("docker", "process", "sim")}) == 1
    )
    assert len(set(summary_of(tmp_path / "docker")["clusters"].values())) == 2


def test_a_trainer_on_a_model_with_dropout_gives_the_same_bits_everywhere(odd_fleet, tmp_path):
    (own := tmp_path / "own.py").write_text(OWN)
    settings = QUICK | {
        "model.name": f"{own}:layered",
        "model.lookback": 6,
        "training.trainer": f"{own}:keep",
    }
    expected, *others = (
        run_unreported("frugal", data=odd_fleet, settings=settings, backend=backend, out=tmp_path / backend)
        for backend in ("sim", "docker", "ray")
    )
    for each in others:
        assert each.summary["model_sha256"] == expected.summary["model_sha256"]
        assert each.metrics.equals(expected.metrics)


def test_a_masked_run_gives_the_same_bits_in_containers(odd_fleet, tmp_path):
    for backend in "docker", "sim":
        fedload(*tiny_arguments(odd_fleet, tmp_path / backend, "--backend", backend, *MASKED))
    assert outcome(tmp_path / "docker") == outcome(tmp_path / "sim")


def test_the_text_of_a_clients_error_is_shown_and_stays_off_the_server(odd_fleet, tmp_path):
    odd_fleet.chmod(0o700)  # as an import leaves a data set
    rule = write_rule(tmp_path, "raise ValueError('the kettle drew 2.71')")
    message = refusal(*tiny_arguments(odd_fleet, tmp_path / "run", "--backend", "docker", "--set", rule))
    assert "ValueError: the kettle drew 2.71" in message
    assert "kettle" not in docker("compose", "logs", "server")
    assert "ValueError" in docker("compose", "logs", "server")


def test_new_readings_under_the_same_names_are_noticed(odd_fleet, tmp_path):
    fedload(*tiny_arguments(odd_fleet, tmp_path / "before", "--backend", "docker"))
    path = odd_fleet / "zz-4" / "readings.csv"
    path.write_text(path.read_text().rpartition(",")[0] + ",7.75\n")  # the last reading
    fedload(*tiny_arguments(odd_fleet, tmp_path / "run", "--backend", "docker"))
    assert ",7.75," in (tmp_path / "run" / "clients" / "zz-4" / "forecasts.csv").read_text()


def test_docker_kill_and_a_killed_command_change_nothing(odd_fleet, tmp_path):
    run = tmp_path / "run"
    with started(*tiny_arguments(odd_fleet, run, "--backend", "docker", *stateful(150))) as command:
        for service in "server", "home-2", "zz-4":
            seen = (run / "rounds.jsonl").read_text() if (run / "rounds.jsonl").exists() else ""
            assert any(line.startswith(f"round {len(seen.splitlines()) + 2:>2}") for line in command.stdout)
            docker("kill", containers()[service]["Id"])
        command.kill()
    assert summary_of(run)["status"] == "running"
    fedload("resume", run)
    fedload(*tiny_arguments(odd_fleet, tmp_path / "sim", *stateful(150)))
    assert outcome(run) == outcome(tmp_path / "sim")


def test_a_run_goes_on_without_a_silent_container_or_stops_until_it_is_back(odd_fleet, tmp_path):
    def arguments(name, *more):
        short = ["--set", "training.deadline=5", *more]
        return tiny_arguments(odd_fleet, tmp_path / name, "--backend", "docker", *short)

    fedload(*tiny_arguments(odd_fleet, tmp_path / "whole", "--backend", "docker"))
    container = containers()["zz-4"]["Id"]
    docker("kill", "--signal", "STOP", container)
    try:
        assert "Missing from these results: zz-4: missed the deadline" in fedload(*arguments("without"))
        assert "No quorum" in refusal(*arguments("all", "--set", "training.quorum=1"))
    finally:
        docker("kill", "--signal", "CONT", container)
    fedload("resume", tmp_path / "all")
    assert outcome(tmp_path / "all") == outcome(tmp_path / "whole")


def test_every_container_stops_by_itself():
    docker("stop", "--time", "5", *(each["Id"] for each in containers().values()))
    assert {each["State"]["ExitCode"] for each in containers().values()} == {0}  # 137 if it had to be killed


def test_a_port_in_use_is_refused_before_any_work(odd_fleet, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        monkeypatch.setenv("FEDLOAD_PORT", port := str(holder.getsockname()[1]))
        assert f"Port {port} is in use" in refusal(
            *tiny_arguments(odd_fleet, tmp_path / "run", "--backend", "docker")
        )
    assert not (tmp_path / "run").exists()
