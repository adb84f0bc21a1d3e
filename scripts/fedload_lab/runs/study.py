"""An experiment on a data set, checked before any work starts."""

import base64
import json
from dataclasses import dataclass, replace
from pathlib import Path

from fedload.basics import Role, Tensor
from fedload.client.handlers.describe import describe
from fedload.client.handlers.survey import survey
from fedload.errors import FedloadError, name_some
from fedload.experiment.choices import table_of
from fedload.experiment.schema import BUNDLED_DATA, Experiment, PrivacySettings
from fedload.federation.blobs import Blobs
from fedload.federation.feeder_book import FeederBook
from fedload.federation.opening import new_run
from fedload.federation.own_methods import require_valid_options
from fedload.federation.phases.describe import fix_layout
from fedload.federation.resources import Resources
from fedload.federation.rules import find_rule, require_valid_tables
from fedload.federation.sampling import home_of
from fedload.federation.state import OpeningRun, Run
from fedload.federation.warm_start import has_trained_further, require_same_model
from fedload.hashing import sha256
from fedload.models.cache import exported_model
from fedload.protocol.buffers import encode_weights
from fedload.protocol.operator import Submission
from fedload.protocol.plan import Recipe
from fedload.series.layout import FORMAT_1_FEATURES
from fedload.series.windows import Windows
from fedload.user_code import UserFiles, describe_files, split_user_name
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder

# Format 1 lacks these settings. With these values they are left out of the fingerprint, so its runs resume.
_ADDED_SETTINGS = {
    ("data", "keep_implausible"): False,
    ("data", "until"): "",
    ("data", "generate"): 0,
    ("data", "sample"): "all",
    ("faults", "away"): [],
    ("model", "features"): list(FORMAT_1_FEATURES),
    ("model", "dropout"): 0.0,
    ("links", "samples_per_second"): 5000.0,
    ("personalization", "adaptive"): False,
    ("personalization", "private_statistics"): False,
    ("training", "patience"): 0,
    ("training", "min_improvement"): 0.001,
    ("training", "loss"): "mse",
    ("training", "huber_delta"): 1.0,
    ("training", "trainer"): "standard",
    ("training", "selection"): "random",
    ("training", "mode"): "sync",
    ("training", "buffer"): 5,
    ("training", "staleness_exponent"): 0.5,
}


@dataclass(frozen=True)
class Study:
    experiment: Experiment  # The experiment names a user's file without its folder, as the server knows it.
    dataset: DataSet
    roles: dict[str, Role]
    user_files: UserFiles
    first_model: Tensor | None  # the first weights, if they come from another run
    first_recipe: Recipe | None = None  # In a pilot, the server checks those weights against this.

    @classmethod
    def check(cls, experiment: Experiment, *, rehearse: bool = True, copy: Path | None = None) -> "Study":
        """Checks an experiment. `rehearse` also runs the opening here, to refuse bad data early.

        `copy` is a copy of the data set to use in its place.
        """
        if experiment.data.source and experiment.data.path == BUNDLED_DATA:
            raise FedloadError(experiment.data.source)
        if not experiment.data.has_test:
            experiment = experiment.without_lab_baselines()
        dataset = DataSet.open(
            str(copy or experiment.data.path), experiment.data.clients, experiment.data.generate
        )
        dataset = replace(dataset, name=experiment.data.path) if copy else dataset
        experiment, user_files = _resolve_files(experiment.with_setting("data.path", dataset.name))
        run, first_model = new_run("0" * 8, experiment, dataset.homes, dataset.hashes), None
        if (start := experiment.model.start_from) or rehearse:
            opened = _rehearsed(run, dataset, user_files)
            first_model = _model_of(RunFolder.open(Path(start)), opened) if start else None
        roles = {client: row.role for client, row in run.clients.items()}
        return cls(experiment, dataset, roles, user_files, first_model)

    @classmethod
    def elsewhere(cls, experiment: Experiment, server: str, roles: dict[str, Role]) -> "Study":
        """A study on a pilot's clients. Enrollment fixes their roles, and the lab has no readings."""
        experiment = experiment.with_setting("data.path", server).without_lab_baselines()
        if roles:
            testing = tuple(name for name, role in roles.items() if role == "test")
            experiment = experiment.with_setting("data.test_clients", testing)
        experiment, user_files = _resolve_files(experiment)
        if not experiment.model.start_from:
            return cls(experiment, DataSet(server, {}), roles, user_files, None)
        earlier = RunFolder.open(Path(experiment.model.start_from))
        trained = earlier.complete_summary().training_clients
        if leaked := [name for name in trained if roles.get(name) == "test" and experiment.data.has_test]:
            raise _leak(earlier, leaked)
        # The dates of a model that other homes trained say nothing about this pilot's readings.
        recipe = earlier.plan().recipe
        if roles and not roles.keys() & trained:
            recipe = recipe.model_copy(
                update={"layout": recipe.layout.model_copy(update={"boundaries": (0,) * 4})}
            )
        return cls(experiment, DataSet(server, {}), roles, user_files, earlier.weights(), recipe)

    def on_a_copy(self, root: Path) -> "Study":
        """The same study on a copy of its readings."""
        if not self.dataset.folders:
            return self
        if (copy := self.dataset.copied_to(root)).hashes != self.dataset.hashes:
            raise FedloadError(f"{copy.name} changed while the run started. Start it again.")
        return replace(self, dataset=copy)

    def rehearse(self, blobs: Blobs | None = None) -> Run:
        """The run as it would be after its opening. Its plan and first model are added to `blobs`."""
        run = new_run("0" * 8, self.experiment, self.dataset.homes, self.dataset.hashes)
        if blobs and self.first_model is not None:
            run = replace(run, given_model=blobs.add_vector(self.first_model))
        return _rehearsed(run, self.dataset, self.user_files, blobs)

    def submission(self, id: str | None = None) -> Submission:
        first = (
            None if self.first_model is None else base64.b64encode(encode_weights(self.first_model)).decode()
        )
        return Submission(
            id=id,
            experiment=self.experiment,
            data=self.dataset.hashes,
            first_model=first,
            first_recipe=self.first_recipe,
        )

    def fingerprint(self) -> str:
        """A hash of all that decides the result: settings, readings, first weights and the user's code."""
        submission = self.submission().model_dump(mode="json", exclude={"first_recipe", "preset", "folder"})
        # Settings that have no effect are left out too.
        if "pretrained" not in self.experiment.baselines:
            del submission["experiment"]["pretrained"]
        if not self.experiment.options:
            del submission["experiment"]["options"]
        if not self.experiment.feeders.enabled:
            del submission["experiment"]["feeders"]
        if self.experiment.privacy == PrivacySettings():
            del submission["experiment"]["privacy"]
        if self.experiment.model.chosen_encoder != "profile":
            submission["experiment"]["model"]["features"] = list(FORMAT_1_FEATURES)
        for (section, name), default in _ADDED_SETTINGS.items():
            if submission["experiment"][section][name] == default:
                del submission["experiment"][section][name]
        return sha256(json.dumps([submission, describe_files(self.user_files)], sort_keys=True).encode())


def _rehearsed(run: OpeningRun, dataset: DataSet, user_files: UserFiles, blobs: Blobs | None = None) -> Run:
    data = {client: dataset.source(client).load() for client in run.clients.rosters.active}
    until, has_feeders = run.experiment.data.until_seconds, run.experiment.feeders.enabled
    run, phase = fix_layout(
        run, {client: describe(each, until, has_feeders) for client, each in data.items()}
    )
    surveys = {
        client: survey(
            Windows(data[client].readings, phase.layout.for_role(run.clients[client].role)),
            run.experiment.clustering.enabled,
        )
        for client in phase.participants(run)
    }
    nothing = dict[str, bytes]().__getitem__
    return phase.set_up(
        run, surveys, Resources(blobs or Blobs(nothing), nothing, exported_model, user_files, FeederBook())
    )


def _resolve_files(experiment: Experiment) -> tuple[Experiment, UserFiles]:
    """The experiment as a run records it, with its rule's settings in full; and the user's own files."""
    if start := experiment.model.start_from:
        experiment = experiment.with_setting("model.start_from", str(Path(start).resolve()))
    if (folder := Path(experiment.pretrained.model)).is_dir():
        experiment = experiment.with_setting("pretrained.model", str(folder.resolve()))
    files: dict[str, Path] = {}
    for key, name in experiment.code_names.items():
        if parts := split_user_name(name):
            file, attribute = parts[0].absolute(), parts[1]
            if not file.is_file():
                raise FedloadError(f"{key}: there is no file {parts[0]}.")
            if not files.setdefault(file.name, file).samefile(file):
                raise FedloadError(f"The experiment uses two files named {file.name}. Rename one.")
            experiment = experiment.with_setting(key, f"{file.name}:{attribute}")
    require_valid_tables(experiment.aggregation)
    require_valid_options(experiment, tuple(files.values()))
    _, settings = find_rule(*experiment.aggregation.chosen, tuple(files.values()))
    table = f"aggregation.{table_of(experiment.aggregation.rule)}"
    return experiment.with_setting(table, settings.model_dump(mode="json")), tuple(files.values())


def _model_of(run: RunFolder, new: Run) -> Tensor:
    recipe, summary, layout = run.plan().recipe, run.complete_summary(), new.setup.layout
    trained, data = summary.training_clients, run.experiment().data
    seen = set(trained.values())
    # Appending changes a home's hash, so the same name in the same data set counts as the same home.
    is_same_data_set = run.settings()["data"]["path"] == new.experiment.data.path
    named = {home_of(client, data) for client in trained if is_same_data_set}
    if leaked := [
        client
        for client, row in new.clients.items()
        if (row.data in seen or home_of(client, new.experiment.data) in named)
        and ((row.role == "test" and new.experiment.data.has_test) or has_trained_further(recipe, layout))
    ]:
        raise _leak(run, leaked)
    require_same_model(recipe, layout, new.setup.layers, f"The model of {run.path}")
    return run.weights()


def _leak(run: RunFolder, clients: list[str]) -> FedloadError:
    return FedloadError(
        f"The model of {run.path} was trained on readings of {name_some(clients)} that this run holds out."
    )
