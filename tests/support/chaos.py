"""A run with state on both sides: SCAFFOLD, error feedback, private layers and personalization."""

from tests.support.commands import CHECKOUT, summary_of

STATEFUL = {
    "aggregation.rule": f"{CHECKOUT}/examples/scaffold.py:scaffold",
    "training.optimizer": "sgd",
    "training.learning_rate": 0.05,
    "personalization.private_layers": ["output"],
    "codecs.updates": ["difference", "top_k", "int8"],
    "codecs.models": ["difference", "top_k", "int8", "deflate"],
}

MASKED = ["--set=privacy.masking=true", "--set=privacy.min_group=2", "--set=training.clients_per_round=3"]


def stateful(rounds):
    settings = STATEFUL | {"training.rounds": rounds}
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def outcome(run):
    """All that a crash must not change."""
    rounds = [
        line.split('"model_sha256":')[1][:70] for line in (run / "rounds.jsonl").read_text().splitlines()
    ]
    files = [run / "metrics.csv", run / "validation.csv", *sorted(run.glob("clients/*/*"))]
    return summary_of(run)["model_sha256"], rounds, [file.read_bytes() for file in files]
