"""What a run's privacy settings gave, as sentences for the terminal and the report."""

from fedload_lab.runs.summary import Privacy

FEEDER_SUMS = (
    "The feeders' sums have no epsilon. They show each feeder's load at every step, and so any load that is "
    "large beside the rest, and roughly the size of a home that joins or leaves."
)


def describe_privacy(privacy: Privacy) -> list[str]:
    if not privacy.masking:
        return []
    masked = "The run was masked: the server was sent no single client's update or errors, only their sums."
    if privacy.is_generated:
        masked += " That protects no real home, since each stands behind many generated clients."
    if not privacy.delta:
        return [f"{masked} With no noise, sums over almost the same homes can still give one away."]
    spent = f"an epsilon of {privacy.epsilon:g}, at a delta of {privacy.delta:g}"
    if privacy.repeatable:
        return [
            masked,
            f"Its noise came from the run's seed, so the privacy guarantee does not hold. "
            f"With secret noise, no {privacy.holder} would have spent more than {spent}.",
        ]
    return [
        masked,
        f"No {privacy.holder} spent more than {spent}. That covers its updates. It does not cover that it "
        "took part, the span and the column names of its readings, in which periods it has enough of them, "
        "how long its tasks took, or that one failed.",
    ]
