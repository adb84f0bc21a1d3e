"""A run's model as files that work without fedload's testbed."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.errors import FedloadError
from fedload.models.apart import run_apart
from fedload.series.encoders import ENCODERS
from fedload_lab.run_folder import RunFolder


def export_run(run: RunFolder, client: str | None, out: Path) -> None:
    """The global model with every client's feeding, or one client's personal model with its own."""
    recipe = run.plan().recipe
    if not client and recipe.personalization.private_layers:
        raise FedloadError("With private layers, only a client has a whole model. Name one with --client.")
    weights = run.client_folder(client) / "personal.npy" if client else run.path / "model.npy"
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FedloadError(f"{out} is not empty. Choose another with --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=".") as scratch:  # all or nothing
        draft = Path(scratch) / "export"
        (draft / "feeding").mkdir(parents=True)
        run_apart("fedload.models.deployment", recipe.model, [weights, draft], run.user_files())
        for folder in [run.client_folder(client)] if client else run.clients.glob("*"):
            (draft / "feeding" / f"{folder.name}.json").write_bytes((folder / "feeding.json").read_bytes())
        for file in run.user_files():  # Keras needs any layers of its own to load the model
            (draft / file.name).write_bytes(file.read_bytes())
        description = {
            "format": 1,
            "input_shape": [1, *recipe.model.input_shape],
            "features": ENCODERS[recipe.layout.encoder].feature_names(recipe.layout),
            "output_shape": [1, *recipe.model.output_shape],
            "outputs": ["forecast", "percentile_10", "percentile_90"][: recipe.model.outputs],
            "unit": run.summary()["unit"],
            "inputs_from": "fedload.client.forecaster.Feeding.read(FEEDING_FILE).next_inputs(readings)",
            "decode": "max(offset + scale * output, floor), with those three from next_inputs",
        }
        (draft / "model.json").write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
        draft.replace(out)
