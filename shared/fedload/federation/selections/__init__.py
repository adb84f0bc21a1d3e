"""Selections. A selection picks the clients that train next."""

from collections.abc import Callable, Collection, Iterable
from pkgutil import resolve_name
from statistics import median_low
from typing import Any

from fedload.errors import FedloadError
from fedload.experiment.choices import SELECTIONS
from fedload.federation.cohorts import draw_cohort, trainers
from fedload.federation.selections.base import Candidate, Selection
from fedload.federation.state import Run
from fedload.hashing import random_stream
from fedload.user_code import UserFiles, load_object, user_code_errors


def find_selection(name: str, files: UserFiles) -> Callable[..., Any]:
    found: Callable[..., Any] = (
        resolve_name(f"{__name__}.{SELECTIONS[name]}") if name in SELECTIONS else load_object(name, files)
    )
    return found


def select_cohort(
    run: Run, files: UserFiles, busy: Collection[str] = (), away: Collection[str] = ()
) -> list[str]:
    """The clients in `busy` are still at work, and count towards the cohort's size. Those `away` do not."""
    experiment, names = run.experiment, trainers(run, run.round)
    names = [name for name in names if name not in busy and name not in away] if busy or away else names
    name, wanted = experiment.training.selection, experiment.training.clients_per_round
    if name == "random":  # This needs no row of the clients' table, which keeps a large fleet quick.
        return draw_cohort(names, experiment, run.round, len(busy))
    if not (size := len(names) if wanted == "all" else min(wanted - len(busy), len(names))):
        return []
    usual = median_low([known for each in names if (known := run.clients[each].samples)] or [1])
    random = random_stream(experiment.seed, "cohort", run.round)
    selection = Selection(run.round, size, [_candidate(run, each, usual) for each in names], random)
    select = find_selection(name, files)
    with user_code_errors(name):
        picked = select(selection, **experiment.options_of(name))
        picked = list(picked) if isinstance(picked, Iterable) else []
    cohort = sorted({str(each.name if isinstance(each, Candidate) else each) for each in picked} & set(names))
    # Masks and noise are sized for a whole cohort.
    least = size if experiment.privacy.is_masked else 0 if busy else 1
    if len(cohort) < len(picked) or not least <= len(cohort) <= size:
        count = size if least == size else f"from {least} to {size}"
        raise FedloadError(f"The selection {name} must return {count} of its candidates, each once.")
    return cohort


def _candidate(run: Run, name: str, usual_samples: int) -> Candidate:
    """A client outside the run's sample is taken to have the usual count of samples, until it has trained."""
    row = run.clients[name]
    samples = None if run.experiment.privacy.is_masked else row.samples or usual_samples
    loss, metrics = (row.trained.loss, row.trained.metrics) if row.trained else (None, None)
    return Candidate(name, samples, row.last_round, loss, row.seconds, dict(metrics or {}))
