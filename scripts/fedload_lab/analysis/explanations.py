"""The tables of a run that chose its features, or explained its models."""

import pandas as pd

from fedload.federation.record import RunState
from fedload.series.encoders import ENCODERS


def method_tables(state: RunState) -> dict[str, pd.DataFrame]:
    """The tables of feature selection and Shapley values, by file name, if the run used those methods."""
    features = ENCODERS[state.layout.encoder].feature_names(state.layout)
    tables = {}
    if state.correlations:
        rows = [(name, value, name in features) for name, value in state.correlations.items()]
        tables["features"] = pd.DataFrame(rows, columns=["feature", "correlation", "chosen"])
    by_client = pd.DataFrame(
        {
            "level": "client",
            "cluster": state.cluster_of.get(client, 0),
            "client": client,
            "feature": name,
            "importance": share,
        }
        for client, finished in state.finished.items()
        for name, share in zip(features, finished.importance or (), strict=False)
    )
    if not by_client.empty:
        by_cluster = by_client.groupby(["cluster", "feature"], sort=False, as_index=False)[
            ["importance"]
        ].mean()
        whole = by_client.groupby("feature", sort=False, as_index=False)[["importance"]].mean()
        table = pd.concat([by_client, by_cluster.assign(level="cluster"), whole.assign(level="fleet")])
        tables["explanations"] = table.fillna({"client": ""}).astype({"cluster": "Int64"}).round(6)
    return tables
