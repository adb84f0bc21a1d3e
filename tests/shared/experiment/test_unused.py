import pytest
import tomli_w

from fedload.experiment.loading import PRESETS, load_experiment, written_keys
from fedload.experiment.unused import unused_settings


def named(source, *variations):
    written = set().union(*(written_keys(source, overrides) for overrides in variations))
    experiments = [load_experiment(source, None, overrides) for overrides in variations]
    return [sentence.split()[0] for sentence in unused_settings(written, experiments)]


@pytest.mark.parametrize(
    ("key", "value", "off", "on"),
    [
        ("codecs.keep", 0.1, {}, {"codecs.updates": ["difference", "top_k"]}),
        ("training.epsilon", 0.5, {"training.optimizer": "sgd"}, {}),
        ("model.hidden", [8], {"model.name": "linear"}, {}),
        ("clustering.bandwidth", 0.3, {}, {"clustering.enabled": True}),
        ("faults.strength", 3, {}, {"faults.faulty": 0.2}),
        ("personalization.checked", True, {"personalization.epochs": []}, {}),
        ("aggregation.fedadam.step", 0.1, {}, {"aggregation.rule": "fedadam"}),
    ],
)
def test_a_setting_with_no_effect_is_named_unless_a_run_of_the_sweep_uses_it(key, value, off, on):
    assert named("household", {key: value} | off) == [key]
    assert named("household", {key: value} | on) == []
    assert named("household", {key: value} | off, {key: value} | on) == []


def test_switching_off_a_setting_that_would_have_no_effect_is_not_named():
    assert named("household", {"training.mode": "async", "training.patience": 3}) == ["training.patience"]
    assert named("household", {"training.mode": "async", "training.patience": 0}) == []


@pytest.mark.parametrize("preset", PRESETS)
def test_what_a_preset_sets_is_not_held_against_the_user(preset):
    assert named(preset, {"training.optimizer": "sgd"}) == []


def test_a_file_is_the_users_but_the_defaults_in_a_runs_record_are_not(tmp_path):
    (tmp_path / "mine.toml").write_text("[codecs]\nkeep = 0.1")
    record = tomli_w.dumps(load_experiment("frugal").model_dump(exclude_none=True))
    (tmp_path / "experiment.toml").write_text(record)
    assert named(str(tmp_path / "mine.toml"), {}) == ["codecs.keep"]
    assert named(str(tmp_path / "experiment.toml"), {}) == []
