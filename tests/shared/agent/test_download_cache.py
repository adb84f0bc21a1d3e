"""A client downloads each plan and model once in a run, also across restarts."""

import pytest

from fedload.agent.download_cache import DownloadCache
from fedload.experiment.schema import Experiment
from fedload.federation.opening import model_spec
from fedload.protocol.envelope import Envelope
from fedload.protocol.plan import Plan, Recipe
from fedload.protocol.tasks import Train, short_hash
from tests.support.fleets import make_layout

DEFAULTS, LAYOUT = Experiment(), make_layout(0, 10, 20, 30)
RECIPE = Recipe(
    seed=0,
    layout=LAYOUT,
    model=model_spec(DEFAULTS, LAYOUT),
    layers=(),
    explain=False,
    rule=("fedavg", {}),
    training=DEFAULTS.training,
    personalization=DEFAULTS.personalization,
    codecs=DEFAULTS.codecs,
    naive=(),
)
PLAN = Plan(RECIPE, b"", b"").encode()


def downloads(folder, model, run="0" * 8, served=None, attached=()):
    """The routes that a newly started client asks for."""
    cache, asked = DownloadCache(folder), []
    task = Train(id=f"{run}-2", round=1, plan=short_hash(PLAN), model=short_hash(model))

    def get(path):
        asked.append(path.split("/")[1])
        return PLAN if "plans" in path else served or model

    cache.enter(run)
    assert cache.fetch(Envelope(task, dict(attached)), get) == {"plan": PLAN, "model": model}
    return asked


def test_only_what_has_changed_is_downloaded(tmp_path):
    assert downloads(tmp_path, b"first") == ["plans", "models"]
    assert downloads(tmp_path, b"first") == []
    assert downloads(tmp_path, b"second") == ["models"]


def test_what_came_with_the_task_is_not_asked_for(tmp_path):
    assert downloads(tmp_path, b"first", attached={"plan": PLAN}) == ["models"]
    assert downloads(tmp_path, b"second", attached={"model": b"second"}) == []


def test_a_new_run_pays_for_its_own_downloads(tmp_path):
    downloads(tmp_path, b"first")
    assert downloads(tmp_path, b"first", run="1" * 8) == ["plans", "models"]
    for digit in "2345":
        downloads(tmp_path, b"first", run=digit * 8)
    assert sorted(folder.name[0] for folder in tmp_path.iterdir()) == list("2345")


def test_damage_on_the_disk_or_on_the_way_is_never_used(tmp_path):
    downloads(tmp_path, b"first")
    (tmp_path / ("0" * 8) / "model").write_bytes(b"firsT")
    with pytest.raises(OSError, match="does not match its hash"):
        downloads(tmp_path, b"first", served=b"other")
    assert downloads(tmp_path, b"first") == ["models"]


def test_the_count_of_bytes_survives_a_restart(tmp_path):
    for expected in (3, 40), (6, 80):
        cache = DownloadCache(tmp_path)
        cache.enter("0" * 8)
        cache.count(3, 40)
        assert cache.save_counts() == expected
