"""Settings that another setting switches off, so that writing them has no effect."""

from collections.abc import Collection, Iterator, Sequence

from fedload.experiment.choices import SELECTIONS, table_of
from fedload.experiment.schema import LAB_BASELINES, Experiment


def unused_settings(written: Collection[str], experiments: Sequence[Experiment]) -> list[str]:
    """A warning for each key that the user set and no experiment uses. A sweep has several experiments."""
    unused = [dict(_unused(experiment)) for experiment in experiments]
    return [
        f"{key} has no effect, since {reason}."
        for key, reason in unused[0].items()
        if key in written and all(key in others for others in unused)
    ]


def _unused(experiment: Experiment) -> Iterator[tuple[str, str]]:
    model, training, faults = experiment.model, experiment.training, experiment.faults
    codecs, clustering = experiment.codecs, experiment.clustering
    rule, rule_settings = experiment.aggregation.chosen
    lacks_rmse = experiment.privacy.epsilon or not experiment.data.has_validation or training.mode == "async"
    cases = [
        ("top_k" not in codecs.updates + codecs.models, "no chain has top_k", ["codecs.keep"]),
        (training.optimizer == "sgd", "training.optimizer is sgd", ["training.epsilon"]),
        (model.name == "linear", "the linear model has no hidden layer", ["model.hidden", "model.dropout"]),
        (not training.patience, "training.patience is 0", ["training.min_improvement"]),
        (
            training.patience and lacks_rmse,
            "it needs each round's validation error, which this run does not have",
            ["training.patience", "training.min_improvement"],
        ),
        (training.loss != "huber", "training.loss is not huber", ["training.huber_delta"]),
        (
            training.mode == "sync",
            "training.mode is sync",
            ["training.buffer", "training.staleness_exponent"],
        ),
        (
            training.clients_per_round == "all",
            'training.clients_per_round is "all"',
            ["training.selection"] * (training.selection in SELECTIONS),
        ),
        (
            model.name in ("dense", "perceptron") and not model.hidden,
            "the model has no hidden layer",
            ["model.l2", "model.dropout"],
        ),
        (
            model.chosen_encoder == "weather" and "pretrained" not in experiment.baselines,
            "the weather encoder does not look back",
            ["model.lookback"],
        ),
        (model.chosen_encoder != "profile", "it is for the profile encoder", ["model.features"]),
        (model.issue_seconds is not None, "a time as model.issue covers the next day", ["model.horizon"]),
        ("pretrained" not in experiment.baselines, "pretrained is not in baselines", ["pretrained.model"]),
        (not experiment.data.test_clients, "there is no testing client", ["data.test_history"]),
        (not clustering.enabled, "clustering.enabled is false", ["clustering.bandwidth"]),
        (not clustering.late_joiners, "clustering.late_joiners is empty", ["clustering.join_round"]),
        (
            not experiment.personalization.epochs,
            "personalization.epochs is empty",
            ["personalization.learning_rate", "personalization.checked"],
        ),
        (
            not experiment.privacy.epsilon,
            "privacy.epsilon is 0",
            ["privacy.delta", "privacy.clip", "privacy.max_noise", "privacy.repeatable"],
        ),
        (experiment.privacy.is_masked, "the run is masked", ["codecs.updates", "training.max_share"]),
        (not experiment.feeders.enabled, "feeders.enabled is false", ["feeders.ratings"]),
        (not experiment.feeders.enabled, "it is for a schedule, or for feeders", ["faults.away"]),
        (not faults.slow, "faults.slow is 0", ["faults.delay"]),
        (not faults.faulty, "faults.faulty is 0", ["faults.fault", "faults.strength"]),
        (
            rule in ("median", "trimmed_mean", "ida") and not clustering.enabled,
            f"{rule} does not weigh clients by their samples",
            ["training.max_share"],
        ),
        (
            training.clients_per_round in (1, 2),
            "a round has fewer than three clients",
            ["training.max_share"],
        ),
        (
            rule == "fedfzy" and not isinstance(rule_settings.get("table", ""), str),
            "the table is your own",
            ["aggregation.fedfzy.rules"],
        ),
    ]
    yield from ((key, reason) for applies, reason, keys in cases if applies for key in keys)
    for name, table in (experiment.aggregation.model_extra or {}).items():
        if name != table_of(rule):
            yield from ((f"aggregation.{name}.{key}", f"the rule is {table_of(rule)}") for key in table)
    in_use = {name.rpartition(":")[2] for name in (training.trainer, training.selection)}
    for name in experiment.options.keys() - in_use:
        reason = f"neither the trainer nor the selection is named {name}"
        yield from ((f"options.{name}.{key}", reason) for key in experiment.options[name])


def unused_in_a_schedule(written: Collection[str], experiment: Experiment) -> list[str]:
    """Like `unused_settings`, for a schedule or a backtest."""
    reasons = {
        "data.test_history": "a schedule has no test period",
        "data.until": "each training has its own",
    }
    if not isinstance(experiment.data.split, str):
        reasons["data.split"] = 'a schedule takes only a duration there, such as "14d"'
    if set(experiment.baselines) & set(LAB_BASELINES):
        reasons["baselines"] = "a schedule is compared only with the naive forecasts"
    own = [f"{key} has no effect, since {reason}." for key, reason in reasons.items() if key in written]
    return [*own, *unused_settings(set(written) - {"faults.away"}, [experiment])]
