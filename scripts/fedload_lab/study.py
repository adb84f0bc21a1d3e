"""An experiment on a data set, checked before any work starts."""

from dataclasses import dataclass

from fedload.basics import Role
from fedload.client.work import Home, describe, survey
from fedload.experiment.schema import Experiment
from fedload.federation.cohorts import assign_roles
from fedload.federation.opening import agree_on_layout, model_spec, require_enough_data
from fedload.models.cache import exported_model
from fedload.wire.operator import Submission
from fedload_lab.dataset import DataSet


@dataclass(frozen=True)
class Study:
    experiment: Experiment
    dataset: DataSet
    roles: dict[str, Role]

    @classmethod
    def check(cls, experiment: Experiment) -> "Study":
        """Rehearse the run's opening, so that what the server would refuse is refused now."""
        dataset = DataSet.open(experiment.data.path)
        experiment = experiment.on_data(dataset.name)
        roles = assign_roles(dataset.folders, experiment)
        homes = {client: Home.read(folder) for client, folder in dataset.folders.items()}
        layout = agree_on_layout(experiment, {client: describe(home) for client, home in homes.items()})
        samples = {client: survey(home, layout) for client, home in homes.items()}
        require_enough_data(experiment, roles, samples)
        exported_model(model_spec(experiment, layout), experiment.seed)
        return cls(experiment, dataset, roles)

    def submission(self) -> Submission:
        return Submission(experiment=self.experiment, data=self.dataset.hashes)
