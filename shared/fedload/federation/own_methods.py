"""Checks on an experiment's trainer, selection and mode, before any client has work."""

import inspect

from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload.federation.selections import find_selection
from fedload.federation.state import BaseRun
from fedload.user_code import UserFiles, load_object


def require_valid_options(experiment: Experiment, files: UserFiles) -> None:
    training = experiment.training
    if training.selection != "random":
        _require_call(experiment, training.selection, find_selection(training.selection, files), "selection")
    if training.has_own_trainer:
        trainer = load_object(training.trainer, files)
        if isinstance(trainer, type) and not callable(getattr(trainer, "train", None)):
            raise FedloadError(f"The class {training.trainer} needs a method train(self, client).")
        _require_call(experiment, training.trainer, trainer, *["client"] * (not isinstance(trainer, type)))


def _require_call(experiment: Experiment, name: str, function: object, *arguments: str) -> None:
    if not callable(function):
        raise FedloadError(
            f"{name} must be a function or, for a trainer, a class. It is a {type(function).__name__}."
        )
    try:
        (signature := inspect.signature(function)).bind(*arguments, **experiment.options_of(name))
    except TypeError as error:
        given = " and ".join(
            [*(f"the {each}" for each in arguments), f"the table [options.{name.rpartition(':')[2]}]"]
        )
        raise FedloadError(f"{name} cannot be called with {given}: {error}.") from None
    # A bare word on the command line, such as False, is text, and any text would count as true.
    for key, value in experiment.options_of(name).items():
        default = signature.parameters[key].default if key in signature.parameters else None
        if isinstance(default, int | float) and isinstance(value, str):
            kind = "true or false, in lower case" if isinstance(default, bool) else "a number"
            raise FedloadError(f"options.{name.rpartition(':')[2]}.{key} must be {kind}, not {value!r}.")


def describe_limits(run: BaseRun) -> list[str]:
    """What the run leaves undone, for the operator to know."""
    training, notices = run.experiment.training, []
    if training.has_own_trainer and run.experiment.privacy.is_masked:
        notices.append("The run is masked, so any metrics that the trainer returns are not sent.")
    if training.mode == "async" and not idle_evaluators(run):
        why = "no testing client can evaluate while the others train"
        if training.target_rmse:
            raise FedloadError(f"training.target_rmse cannot work, since {why}.")
        notices.append(f"Only the last round is evaluated, since {why}.")
    return notices


def idle_evaluators(run: BaseRun) -> tuple[str, ...]:
    """The evaluating clients that never train."""
    return tuple(name for name in run.clients.rosters.evaluators if run.clients[name].role == "test")
