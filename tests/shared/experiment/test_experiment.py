import re

import pytest

from fedload.errors import FedloadError
from fedload.experiment.loading import PRESETS, load_experiment, parse_override
from fedload.experiment.schema import Experiment
from fedload.federation.rules import require_valid_tables
from tests.support.commands import CHECKOUT


@pytest.mark.parametrize(("scenario", "clients", "epochs"), [(1, 5, 1), (2, 5, 5), (3, 10, 1), (4, 10, 5)])
def test_scenarios_are_the_papers(scenario, clients, epochs):
    training = load_experiment("paper", scenario).training
    assert (training.clients_per_round, training.epochs, training.rounds) == (clients, epochs, 5)


def test_an_override_wins_over_the_scenario():
    assert load_experiment("paper", 4, {"training.epochs": 2}).training.epochs == 2


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_an_ordinary_file(preset):
    assert load_experiment(str(PRESETS[preset])) == load_experiment(preset)


@pytest.mark.parametrize(
    ("text", "value"),
    [("a=3", 3), ("a=[1, 5]", [1, 5]), ("a=fedavg", "fedavg"), ('a="7"', "7"), ("a=24h", "24h")],
)
def test_an_override_is_toml_or_a_bare_word(text, value):
    assert parse_override(text) == ("a", value)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"training.round": 3}, "Did you mean training.rounds?"),
        ({"rounds": 3}, "Did you mean training.rounds?"),
        ({"training.rounds": 0}, "training.rounds: Input should be greater"),
        ({"training.rounds": True}, "training.rounds: Input should be a valid integer"),
        ({"training.clients_per_round": "some"}, 'must be a whole number from 1, or "all"'),
        ({"training.learning_rate": float("nan")}, "finite"),
        ({"data.split": [0.7, 0.2, 0.2]}, "add up to 1"),
        ({"data.split": ["2013-09-01", "2013-08-01"]}, "must rise"),
        ({"data.test_clients": 5}, "a share from 0 to below 1"),
        ({"aggregation.fedadam.eta": 1}, "Its settings: step, beta_1, tau, beta_2"),
        ({"aggregation.fedadm.step": 1}, "Did you mean fedadam?"),
        ({"aggregation.fedfzy.table": [[1, 2], [3]]}, "or a square list"),
        ({"data.select": 3}, "for the weather encoder"),
        ({"aggregation.rule": "vote"}, "'vote' is not one of fedavg"),
    ],
)
def test_a_bad_setting_is_named(overrides, message):
    with pytest.raises(FedloadError, match=re.escape(message)):
        require_valid_tables(load_experiment("paper", None, overrides).aggregation)


def test_a_files_data_lies_beside_the_file(tmp_path):
    (tmp_path / "mine.toml").write_text('\ufeff[data]\r\npath = "homes"\r\n')
    assert load_experiment(str(tmp_path / "mine.toml")).data.path == str(tmp_path / "homes")


def test_the_manual_lists_every_setting_with_its_default():
    manual = (CHECKOUT / "docs" / "settings.md").read_text()
    listed = dict(
        parse_override("=".join(row)) for row in re.findall(r"^\| `([\w.]+)` \| `(.*?)` \|", manual, re.M)
    )
    defaults = {}
    for name, value in Experiment().model_dump(mode="json").items():
        defaults |= (
            {f"{name}.{key}": inner for key, inner in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    assert listed == defaults


@pytest.mark.parametrize(("decay", "rates"), [(True, [0.8, 0.6, 0.4, 0.2, 0.2]), (False, [0.8] * 5)])
def test_the_learning_rate_of_each_round_and_of_the_final_evaluation(decay, rates):
    settings = {"training.rounds": 4, "training.learning_rate": 0.8, "training.decay": decay}
    training = load_experiment("paper", None, settings).training
    assert [training.learning_rate_in(round) for round in range(1, 6)] == pytest.approx(rates)
