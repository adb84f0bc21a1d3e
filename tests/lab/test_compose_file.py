import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fedload.errors import FedloadError
from fedload_lab.backends.capacity import require_room
from fedload_lab.backends.docker.compose_file import service_name
from fedload_lab.runs.study import Study
from tests.support.commands import CHECKOUT, fedload, refusal
from tests.support.fleets import tiny_experiment, write_fleet


def test_the_committed_file_is_current():
    assert fedload("compose", cwd=CHECKOUT) == (CHECKOUT / "docker-compose.yml").read_text()


def test_each_house_alone_mounts_its_readings():
    services = yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]
    from_host = {
        name: [mount for mount in service["volumes"] if mount[0] in "./"]
        for name, service in services.items()
    }
    houses = [f"house-{number:02}" for number in range(1, 18)]
    assert from_host == {"server": [], "enroll": []} | {
        house: [f"./data/fontana/{house}:/readings:ro,z"] for house in houses
    }
    assert [services[house]["image"] for house in houses] == ["fedload-train"] * 13 + ["fedload-test"] * 4
    assert [port[:10] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1:"]


def test_odd_ids_stay_text(tmp_path):
    names = ["server", "Home 1", "home-1", "7", "a: b # ${X}", "no", "Müller"]
    data = write_fleet(tmp_path / "my data", names)
    services = yaml.safe_load(fedload("compose", "--data", data))["services"]
    assert len(services) == len(names) + 2
    for name in names:
        assert services[service_name(name)]["volumes"][0]["source"] == str(data / name).replace("$", "$$")
    assert services["home-1"]["volumes"][0]["bind"] == {"create_host_path": True, "selinux": "z"}


@given(st.text(min_size=1), st.text(min_size=1))
def test_service_names_are_valid_and_distinct(first, second):
    assert re.fullmatch("[a-z][a-z0-9_-]{1,62}", service_name(first))
    assert (service_name(first) == service_name(second)) == (first == second)


def test_a_file_is_not_overwritten(tmp_path):
    (tmp_path / "mine.yml").write_text("mine")
    assert "exists" in refusal("compose", "--out", tmp_path / "mine.yml")
    assert (tmp_path / "mine.yml").read_text() == "mine"


def test_a_fleet_too_large_for_the_machine_is_sent_to_sim(fleet):
    with pytest.raises(FedloadError, match=r"holds 3\. Use the sim back end"):
        require_room(Study.check(tiny_experiment(fleet)), memory=1_350_000_000, max_clients=100)
