"""An experiment on a data set, checked before any work starts."""

import base64
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedload.basics import Role, Tensor
from fedload.client.identity import Home
from fedload.client.work import describe, survey
from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload.federation.cohorts import assign_roles
from fedload.federation.opening import agree_on_layout, model_spec, require_enough_data
from fedload.hashing import sha256
from fedload.models.cache import exported_model
from fedload.models.source import split_user_model
from fedload.models.spec import Layer, private_weights
from fedload.series.encoders import ENCODERS
from fedload.series.layout import Layout
from fedload.series.windows import Windows
from fedload.wire.buffers import encode_weights
from fedload.wire.operator import Submission
from fedload_lab.dataset import DataSet
from fedload_lab.run_folder import RunFolder


@dataclass(frozen=True)
class Study:
    experiment: Experiment  # its model's name has no folder, since the server has only the file
    dataset: DataSet
    roles: dict[str, Role]
    model_file: Path | None
    first_model: Tensor | None  # from another run

    @classmethod
    def check(cls, experiment: Experiment) -> "Study":
        """Rehearse the run's opening, so that what the server would refuse is refused now."""
        dataset = DataSet.open(experiment.data.path)
        experiment, model_file = _resolve_files(experiment.with_setting("data.path", dataset.name))
        roles = assign_roles(dataset.folders, experiment)
        homes = {client: Home.read(folder) for client, folder in dataset.folders.items()}
        layout = agree_on_layout(experiment, {client: describe(home) for client, home in homes.items()})
        samples = {
            client: survey(Windows(homes[client].readings, layout.for_role(role)))
            for client, role in roles.items()
        }
        require_enough_data(experiment, roles, samples)
        graphs, _ = exported_model(model_spec(experiment, layout), experiment.seed, model_file)
        private_weights(graphs.layers, experiment.personalization.private_layers)
        start = experiment.model.start_from
        first_model = _model_of(RunFolder.open(Path(start)), layout, graphs.layers) if start else None
        return cls(experiment, dataset, roles, model_file, first_model)

    def submission(self) -> Submission:
        first = (
            None if self.first_model is None else base64.b64encode(encode_weights(self.first_model)).decode()
        )
        return Submission(experiment=self.experiment, data=self.dataset.hashes, first_model=first)

    def fingerprint(self) -> str:
        """Of all that decides the result: settings, readings, first weights and the user's code."""
        return sha256(self.submission().encode() + (self.model_file.read_bytes() if self.model_file else b""))


def _resolve_files(experiment: Experiment) -> tuple[Experiment, Path | None]:
    """The experiment as a run records it, and the user's model file, if it has one."""
    if start := experiment.model.start_from:
        experiment = experiment.with_setting("model.start_from", str(Path(start).resolve()))
    if not (user_model := split_user_model(experiment.model.name)):
        return experiment, None
    file, function = user_model
    if not file.is_file():
        raise FedloadError(f"model.name: there is no file {file}.")
    return experiment.with_setting("model.name", f"{file.name}:{function}"), file.absolute()


def _model_of(run: RunFolder, layout: Layout, layers: tuple[Layer, ...]) -> Tensor:
    recipe = run.plan().recipe

    def features(layout: Layout) -> list[str]:
        return ENCODERS[layout.encoder].feature_names(layout)

    if features(recipe.layout) != features(layout):
        raise FedloadError(
            f"The model of {run.path} takes other inputs. It had the columns {[*recipe.layout.columns]}."
        )
    if recipe.layers != layers:
        raise FedloadError(
            f"The model of {run.path} has other layers. Give this one the same model settings."
        )
    weights: Tensor = np.load(run.path / "model.npy")
    return weights
