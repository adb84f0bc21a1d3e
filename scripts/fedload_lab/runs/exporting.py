"""A run's model as files that work without fedload's testbed."""

import json
from pathlib import Path

import numpy as np

from fedload.client.forecaster import FORMAT as FEEDING_FORMAT
from fedload.errors import FedloadError
from fedload.files import draft_folder
from fedload.models.in_subprocess import run_in_subprocess
from fedload.series.encoders import ENCODERS
from fedload_lab.runs.folder import RunFolder


def export_run(run: RunFolder, client: str | None, out: Path) -> None:
    """Exports the global model with every client's `Feeding`, or one personal model with its own."""
    recipe = run.plan().recipe
    if not client and recipe.personalization.has_private_weights:
        raise FedloadError("With private layers, only a client has a whole model. Name one with --client.")
    if client:
        run.require_client(client)
    weights = run.weights(client)
    clients = [client] if client else [id for id in run.complete_summary().roles if run.clients.exists()]
    feedings = {id: run.feeding(id) for id in clients}
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FedloadError(f"{out} is not empty. Choose another with --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with draft_folder(out.parent) as scratch:
        draft = scratch / "export"
        np.save(scratch / "weights.npy", weights)
        (draft / "feeding").mkdir(parents=True)
        run_in_subprocess(
            "fedload.models.deployment", recipe.model, [scratch / "weights.npy", draft], run.user_files()
        )
        for id, feeding in feedings.items():
            (draft / "feeding" / f"{id}.json").write_bytes(feeding.encode())
        for file in run.user_files():  # Keras needs the user's custom layers to load the model.
            (draft / file.name).write_bytes(file.read_bytes())
        description = {
            "format": FEEDING_FORMAT,
            "input_shape": [1, *recipe.model.input_shape],
            "features": ENCODERS[recipe.layout.encoder].feature_names(recipe.layout),
            "output_shape": [1, *recipe.model.output_shape],
            "outputs": ["forecast", "percentile_10", "percentile_90"][: recipe.model.outputs],
            "unit": run.complete_summary().unit,
            "inputs_from": "fedload.client.forecaster.Feeding.read(FEEDING_FILE).next_inputs(readings)",
            "decode": "max(offset + scale * output, floor), with those three from next_inputs"
            + ", for as many steps as it gives times" * (recipe.layout.issue is not None),
        }
        (draft / "model.json").write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
        draft.replace(out)
