"""An experiment on a data set, checked before any work starts."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

from fedload.basics import Role, Tensor
from fedload.client.handlers.describe import describe
from fedload.client.handlers.survey import survey
from fedload.client.identity import ClientData
from fedload.errors import FedloadError, name_some
from fedload.experiment.choices import table_of
from fedload.experiment.schema import BUNDLED_DATA, LAB_BASELINES, Experiment, PrivacySettings
from fedload.federation.blobs import Blobs
from fedload.federation.opening import new_run
from fedload.federation.phases.describe import fix_layout
from fedload.federation.resources import Resources
from fedload.federation.rules import find_rule, require_valid_tables
from fedload.federation.state import OpeningRun, Run
from fedload.hashing import sha256
from fedload.models.cache import exported_model
from fedload.protocol.buffers import encode_weights
from fedload.protocol.operator import Submission
from fedload.series.encoders import ENCODERS
from fedload.series.layout import FORMAT_1_FEATURES, Layout
from fedload.series.windows import Windows
from fedload.user_code import UserFiles, describe_files, split_user_name
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder

# Format 1 lacks these settings. With these values they are left out of the fingerprint, so its runs resume.
_ADDED_SETTINGS = {
    ("data", "keep_implausible"): False,
    ("model", "features"): list(FORMAT_1_FEATURES),
    ("personalization", "adaptive"): False,
}


@dataclass(frozen=True)
class Study:
    experiment: Experiment  # The experiment names a user's file without its folder, as the server knows it.
    dataset: DataSet
    roles: dict[str, Role]
    user_files: UserFiles
    first_model: Tensor | None  # the first weights, if they come from another run

    @classmethod
    def check(cls, experiment: Experiment, *, rehearse: bool = True) -> "Study":
        """Checks an experiment. `rehearse` also runs the opening here, to refuse bad data early."""
        if experiment.data.source and experiment.data.path == BUNDLED_DATA:
            raise FedloadError(experiment.data.source)
        dataset = DataSet.open(experiment.data.path, experiment.data.clients)
        experiment, user_files = _resolve_files(experiment.with_setting("data.path", dataset.name))
        run, first_model = new_run("0" * 8, experiment, dataset.folders, dataset.hashes), None
        if (start := experiment.model.start_from) or rehearse:
            opened = _rehearsed(run, dataset, user_files)
            first_model = _model_of(RunFolder.open(Path(start)), opened) if start else None
        roles = {client: row.role for client, row in run.clients.items()}
        return cls(experiment, dataset, roles, user_files, first_model)

    @classmethod
    def elsewhere(cls, experiment: Experiment, server: str, roles: dict[str, Role]) -> "Study":
        """A study on a pilot's clients. Enrollment fixes their roles, and the lab has no readings."""
        if experiment.model.start_from:
            raise FedloadError("model.start_from needs the readings, to check that nothing leaks from them.")
        naive = tuple(name for name in experiment.baselines if name not in LAB_BASELINES)
        experiment = experiment.with_setting("data.path", server).model_copy(update={"baselines": naive})
        if roles:
            testing = tuple(name for name, role in roles.items() if role == "test")
            experiment = experiment.with_setting("data.test_clients", testing)
        experiment, user_files = _resolve_files(experiment)
        return cls(experiment, DataSet(server, {}), roles, user_files, None)

    def rehearse(self) -> Run:
        """The run as it would be after its opening."""
        run = new_run("0" * 8, self.experiment, self.dataset.folders, self.dataset.hashes)
        return _rehearsed(run, self.dataset, self.user_files)

    def submission(self, id: str | None = None) -> Submission:
        first = (
            None if self.first_model is None else base64.b64encode(encode_weights(self.first_model)).decode()
        )
        return Submission(id=id, experiment=self.experiment, data=self.dataset.hashes, first_model=first)

    def fingerprint(self) -> str:
        """A hash of all that decides the result: settings, readings, first weights and the user's code."""
        submission = self.submission().model_dump(mode="json")
        # Settings that have no effect are left out too.
        if "pretrained" not in self.experiment.baselines:
            del submission["experiment"]["pretrained"]
        if self.experiment.privacy == PrivacySettings():
            del submission["experiment"]["privacy"]
        if self.experiment.model.chosen_encoder != "profile":
            submission["experiment"]["model"]["features"] = list(FORMAT_1_FEATURES)
        for (section, name), default in _ADDED_SETTINGS.items():
            if submission["experiment"][section][name] == default:
                del submission["experiment"][section][name]
        return sha256(json.dumps([submission, describe_files(self.user_files)], sort_keys=True).encode())


def _rehearsed(run: OpeningRun, dataset: DataSet, user_files: UserFiles) -> Run:
    data = {client: ClientData.read(folder) for client, folder in dataset.folders.items()}
    run, phase = fix_layout(run, {client: describe(each) for client, each in data.items()})
    surveys = {
        client: survey(
            Windows(data[client].readings, phase.layout.for_role(run.clients[client].role)),
            run.experiment.clustering.enabled,
        )
        for client in phase.participants(run)
    }
    nothing = dict[str, bytes]().__getitem__
    return phase.set_up(run, surveys, Resources(Blobs(nothing), nothing, exported_model, user_files))


def _resolve_files(experiment: Experiment) -> tuple[Experiment, UserFiles]:
    """The experiment as a run records it, with its rule's settings in full; and the user's own files."""
    if start := experiment.model.start_from:
        experiment = experiment.with_setting("model.start_from", str(Path(start).resolve()))
    if (folder := Path(experiment.pretrained.model)).is_dir():
        experiment = experiment.with_setting("pretrained.model", str(folder.resolve()))
    files: dict[str, Path] = {}
    for key, name in ("model.name", experiment.model.name), ("aggregation.rule", experiment.aggregation.rule):
        if parts := split_user_name(name):
            file, attribute = parts[0].absolute(), parts[1]
            if not file.is_file():
                raise FedloadError(f"{key}: there is no file {parts[0]}.")
            if not files.setdefault(file.name, file).samefile(file):
                raise FedloadError(f"The model and the rule are in two files named {file.name}. Rename one.")
            experiment = experiment.with_setting(key, f"{file.name}:{attribute}")
    require_valid_tables(experiment.aggregation)
    _, settings = find_rule(*experiment.aggregation.chosen, tuple(files.values()))
    table = f"aggregation.{table_of(experiment.aggregation.rule)}"
    return experiment.with_setting(table, settings.model_dump(mode="json")), tuple(files.values())


def _model_of(run: RunFolder, new: Run) -> Tensor:
    recipe, summary, layout = run.plan().recipe, run.complete_summary(), new.setup.layout
    if recipe.personalization.private_layers:
        raise FedloadError(f"{run.path} had private layers, so its global model is not a whole one.")
    seen = {summary.data_hashes[client] for client, role in summary.roles.items() if role == "train"}
    trained_further = recipe.layout.span("train")[1] > layout.span("train")[1]
    if leaked := [
        client
        for client, row in new.clients.items()
        if row.data in seen and (row.role == "test" or trained_further)
    ]:
        raise FedloadError(
            f"The model of {run.path} was trained on readings of {name_some(leaked)} that this run holds out."
        )

    def features(layout: Layout) -> list[str]:
        return ENCODERS[layout.encoder].feature_names(layout)

    if (features(recipe.layout), recipe.layout.features) != (features(layout), layout.features):
        raise FedloadError(
            f"The model of {run.path} takes other inputs. It had the columns {[*recipe.layout.columns]}"
            + f", and model.features = {json.dumps(recipe.layout.features)}" * (layout.encoder == "profile")
            + "."
        )
    if recipe.layers != new.setup.layers:
        raise FedloadError(
            f"The model of {run.path} has other layers. Give this one the same model settings."
        )
    return run.weights()
