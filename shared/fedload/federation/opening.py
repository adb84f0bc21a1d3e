"""Opening a run: its table of clients, and its layout from what the clients say of their data."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from fedload.basics import HOUR, PERIODS
from fedload.errors import FedloadError, name_some
from fedload.experiment.fields import Length
from fedload.experiment.schema import Experiment
from fedload.federation.clients import ClientRow, ClientTable
from fedload.federation.cohorts import assign_roles, trainers
from fedload.federation.faults import faulty_clients, slow_clients
from fedload.federation.masking import require_a_group, require_maskable
from fedload.federation.sampling import draw_sample
from fedload.federation.span import split_boundaries
from fedload.federation.state import OpeningRun
from fedload.models.spec import ModelSpec, require_unrollable
from fedload.protocol.results import Description, Surveyed
from fedload.protocol.round_log import describe_absences
from fedload.series.encoders import ENCODERS
from fedload.series.layout import Layout
from fedload.series.times import format_duration, parse_duration

MAX_HORIZON_STEPS = 1000
LONGEST_DAY = 25 * HOUR

_ALIKE: dict[str, Callable[[Description], str]] = {
    "unit": lambda found: found.unit,
    "step": lambda found: format_duration(found.step),
    "grid": lambda found: f"an offset of {found.start % found.step} s",
}


def new_run(id: str, experiment: Experiment, clients: Iterable[str], data: Mapping[str, str]) -> OpeningRun:
    """`data` may give the hash that each client's readings must have."""
    roles = assign_roles(clients, experiment)
    require_maskable(experiment)
    require_a_group(experiment, list(roles.values()).count("train"))
    slow, faulty = slow_clients(roles, experiment), faulty_clients(roles, experiment)
    sample, privacy = draw_sample(roles, experiment.data), experiment.privacy
    if privacy.is_masked and len(sample) < privacy.min_group:
        raise FedloadError(
            f"A masked sum of errors needs {privacy.min_group} clients, and the sample has {len(sample)}. "
            "Raise data.sample."
        )
    rows = {
        name: ClientRow(role, data.get(name), name in slow, name in faulty, is_sampled=name in sample)
        for name, role in roles.items()
    }
    return OpeningRun(id, experiment, ClientTable(rows))


def odd_ones_out(descriptions: Mapping[str, Description]) -> dict[str, str]:
    """Why some clients' readings do not fit with those of a majority."""
    odd: dict[str, str] = {}
    for what, read in _ALIKE.items():
        [(usual, count)] = Counter(map(read, descriptions.values())).most_common(1)
        for client, found in descriptions.items():
            if 2 * count > len(descriptions) and read(found) != usual:
                odd.setdefault(client, f"has the {what} {read(found)}, and most have {usual}")
    return odd


def require_alike(descriptions: Mapping[str, Description]) -> None:
    for what, read in _ALIKE.items():
        holders = {read(found): name for name, found in descriptions.items()}
        if len(holders) > 1:
            cases = "; ".join(f"{name} has {value}" for value, name in list(holders.items())[:3])
            raise FedloadError(f"All clients need the same {what}, but {cases}.")


def agree_on_layout(experiment: Experiment, descriptions: Mapping[str, Description]) -> Layout:
    require_alike(descriptions)
    step = next(iter(descriptions.values())).step
    lookback = _in_steps("model.lookback", experiment.model.lookback, step)
    if experiment.model.name in ("lstm", "gru") and experiment.runtime == "litert":
        require_unrollable(lookback)
    issue = experiment.model.issue_seconds
    if issue is None:
        horizon = _in_steps("model.horizon", experiment.model.horizon, step)
    elif step <= HOUR:
        horizon = math.ceil(LONGEST_DAY / step)
    else:
        raise FedloadError(f"A time as model.issue needs a step of 1h or less, not {format_duration(step)}.")
    if horizon > MAX_HORIZON_STEPS:
        raise FedloadError(f"model.horizon is limited to {MAX_HORIZON_STEPS} steps, not {horizon}.")
    columns = sorted({name for found in descriptions.values() for name in found.columns})
    if (wanted := experiment.data.inputs) != "all":
        if unknown := sorted(set(wanted) - set(columns)):
            raise FedloadError(f"data.inputs names columns that no client has: {name_some(unknown)}.")
        columns = sorted(set(wanted))
    afterwards = {
        name for found in descriptions.values() for name in found.columns if name not in found.known_ahead
    }
    history = experiment.data.test_history
    if experiment.model.chosen_encoder == "weather":
        columns = _weather_columns(experiment, columns, afterwards, horizon)
        for client, found in descriptions.items():
            if lacking := sorted(set(columns) - set(found.columns)):
                raise FedloadError(
                    f"{client} has no {name_some(lacking)}. List the columns that all have in data.inputs."
                )
    daylight = experiment.data.daylight or None
    if daylight and not any(daylight in found.columns for found in descriptions.values()):
        raise FedloadError(f"data.daylight names a column that no client has: {daylight}.")
    return Layout(
        encoder=experiment.model.chosen_encoder,
        step=step,
        boundaries=split_boundaries(experiment.data.split, descriptions),
        columns=tuple(columns),
        known_ahead=tuple(name for name in columns if name not in afterwards),
        at_midnight=experiment.model.issue == "midnight",
        issue=issue,
        test_history=None if history == "all" else _in_steps("data.test_history", history, step),
        lookback=lookback,
        horizon=horizon,
        clock=experiment.model.clock,
        daylight=daylight,
        outliers=experiment.data.outliers,
        keep_implausible=experiment.data.keep_implausible,
        max_gap=experiment.data.max_gap,
        min_samples=experiment.data.min_samples,
        until=experiment.data.until_seconds,
    )


def require_enough_data(run: OpeningRun, surveys: Mapping[str, Surveyed]) -> None:
    experiment = run.experiment
    least = f"{experiment.data.min_samples} samples (data.min_samples)"
    for period in PERIODS[: 1 + experiment.data.has_validation + experiment.data.has_test]:
        if not any(getattr(counts, period) for counts in surveys.values()):
            raise FedloadError(
                f"Too little data: no client has {least} in the {period} period, "
                f"with model.lookback = {experiment.model.lookback} before them."
            )
    able = set(trainers(run, round=1))
    wanted = experiment.training.clients_per_round
    if len(able) < (1 if wanted == "all" else wanted):
        short = [name for name in surveys if run.clients[name].role == "train" and name not in able]
        raise FedloadError(
            f"Too little data: only {len(able)} training clients have {least} to train on, "
            f"too few for a round. These have not: {name_some(short) or 'none'}. "
            f"{describe_absences(run.clients.rosters.left_out)}".strip()
        )


def model_spec(experiment: Experiment, layout: Layout) -> ModelSpec:
    return ModelSpec(
        name=experiment.model.name,
        input_shape=ENCODERS[layout.encoder].input_shape(layout),
        horizon=layout.horizon,
        outputs=3 if experiment.model.band else 1,
        hidden=experiment.model.hidden,
        l2=experiment.model.l2,
        batch_size=experiment.training.batch_size,
        runtime=experiment.runtime,
        dropout=experiment.model.dropout,
        loss=experiment.training.loss,
        huber_delta=experiment.training.huber_delta,
    )


def _weather_columns(
    experiment: Experiment, columns: list[str], afterwards: set[str], horizon: int
) -> list[str]:
    """The weather encoder's input columns.

    They are read at the target's own time, so they must be known in advance unless `model.estimate` is set.
    """
    if not experiment.model.estimate:
        if experiment.data.inputs != "all" and (late := sorted(afterwards & set(columns))):
            raise FedloadError(
                f"{name_some(late)} is known only afterwards. To use it, set model.estimate = true."
            )
        columns = [name for name in columns if name not in afterwards]
    if not columns or horizon != 1:
        raise FedloadError(
            "The weather encoder needs model.horizon = 1, and a column that is known in advance."
        )
    return columns


def _in_steps(key: str, length: Length, step: int) -> int:
    if isinstance(length, int):
        return length
    steps, rest = divmod(parse_duration(length), step)
    if rest:
        raise FedloadError(f"{key} = {length} is no whole number of {format_duration(step)} steps.")
    return steps
