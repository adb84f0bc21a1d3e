"""The two phases of a masked round. They do what `train.py` and `evaluate.py` do, through masked sums."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

from fedload.errors import FedloadError
from fedload.federation.aggregation import Aggregator
from fedload.federation.phases.base import Closed, RoundPhase, model_fields
from fedload.federation.phases.evaluate import end_round
from fedload.federation.phases.masked_sum import MaskedSumPhase, Reply, Total
from fedload.federation.phases.train import TrainPhase, train_fields
from fedload.federation.resources import Resources
from fedload.federation.rules import find_rule
from fedload.federation.state import Run
from fedload.privacy.noise import step_size
from fedload.protocol.masking import Inbox, Noise, Purpose, Terms
from fedload.protocol.tasks import SHORT_HASH, MaskedEvaluate, MaskedTrain, Task, TaskHeader


@dataclass(frozen=True, kw_only=True)
class MaskedRoundPhase(MaskedSumPhase[Run], RoundPhase[Reply]):
    def record_attendance(self, run: Run, present: Mapping[str, Task], absent: dict[str, str]) -> Run:
        """A client that misses only the unmasking is not absent, since its vector is in the sum."""
        return RoundPhase.record_attendance(self, run, present, {} if self.trip == "unmask" else absent)


@dataclass(frozen=True, kw_only=True)
class MaskedTrainPhase(MaskedRoundPhase):
    name = "masked_train"

    dropouts: tuple[str, ...] = ()

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        run, plain = TrainPhase.begin(run, resources)
        drawn = tuple(sorted([*plain.cohort, *run.training.absent]))
        terms = _terms(run, "train", drawn, run.setup.noise)
        return run, cls(terms=terms, asked=drawn, dropouts=tuple(run.training.absent))

    def lengths(self, run: Run) -> tuple[int, int]:
        """The numbers are the sample weight, the weighted loss, and the count of values that were limited."""
        return 0 if self.terms.noise else 3, int(run.shared_weights().sum()) + run.setup.extra_values

    def vector_task(self, run: Run, client: str, header: TaskHeader, inbox: Inbox) -> Task:
        return MaskedTrain(**header, **train_fields(run, client), inbox=inbox)

    def vanishing(self, run: Run) -> Collection[str]:
        return self.dropouts

    def record_attendance(self, run: Run, present: Mapping[str, Task], absent: dict[str, str]) -> Run:
        run = super().record_attendance(run, present, absent)
        if not (self.trip == "vectors" and self.terms.noise):
            return run
        rows = {name: run.clients[name] for name in present}
        return run.with_rows(
            {name: replace(row, noisy_sums=row.noisy_sums + 1) for name, row in rows.items()}
        )

    def complete(self, run: Run, total: Total, resources: Resources) -> Closed:
        values, shared = total.weights / self.terms.scale, int(run.shared_weights().sum())
        # The server knows who took part, though not what each one sent.
        run = run.with_rows(
            {name: replace(run.clients[name], last_round=run.round) for name in total.clients}
        )
        if noise := self.terms.noise:
            values[:shared] *= step_size(noise, self.terms.size, run.experiment.privacy.max_noise)
        # With noise the homes count alike, and the divisor must not depend on who answered.
        sample_weight, loss, limited = total.numbers or (self.terms.size, None, 0)
        rule, settings = find_rule(*run.experiment.aggregation.chosen, resources.user_files)
        training = Aggregator(run, rule, settings, resources.blobs).aggregate_sum(
            total.clients, values[:shared] / sample_weight, values[shared:]
        )
        mean_loss = None if loss is None else round(loss / sample_weight, 6)
        return Closed(replace(run, training=replace(training, loss=mean_loss, limited=int(limited or 0))))

    def void(self, run: Run, reason: str) -> Closed:
        training = run.training
        if run.round == run.experiment.training.rounds and training.cost is None:
            raise FedloadError(f"Every round was void. In the last one, {reason}.")
        absent = dict.fromkeys(self.asked, f"the round is void, since {reason}") | training.absent
        return Closed(
            replace(run, training=replace(training, cohort=(), absent=absent, loss=None, limited=0))
        )

    def delay(self, run: Run, client: str) -> float:
        return run.experiment.faults.delay if self.trip == "vectors" and run.clients[client].is_slow else 0


@dataclass(frozen=True, kw_only=True)
class MaskedEvaluatePhase(MaskedRoundPhase):
    name = "masked_evaluate"

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        """If the testing clients are too few to hide each other, the training clients evaluate with them."""
        rosters, min_group = run.clients.rosters, run.experiment.privacy.min_group
        group = rosters.evaluators if len(rosters.evaluators) >= min_group else rosters.able_to_validate
        # An error would spend privacy too, so a run with noise asks for none.
        # After a void round the model is the same, and two sums of its errors could differ by one home's.
        is_withheld = run.setup.noise or not run.training.cohort or len(group) < min_group
        asked = () if is_withheld else tuple(group)
        return run, cls(terms=_terms(run, "evaluate", asked), asked=asked)

    def lengths(self, run: Run) -> tuple[int, int]:
        return 1, 0

    def vector_task(self, run: Run, client: str, header: TaskHeader, inbox: Inbox) -> Task:
        return MaskedEvaluate(**header, **model_fields(run, client), inbox=inbox)

    def complete(self, run: Run, total: Total, resources: Resources) -> Closed:
        count = len(total.clients)
        return end_round(run, total.numbers[0] / count, {}, all_answered=count == self.terms.size)

    def void(self, run: Run, reason: str) -> Closed:
        return end_round(run, None, {}, all_answered=False)

    def quorum(self, run: Run, asked: Collection[str]) -> int:
        return 0


def _terms(run: Run, purpose: Purpose, asked: Collection[str], noise: Noise | None = None) -> Terms:
    return Terms(
        purpose=purpose,
        round=run.round,
        plan=run.setup.plan[:SHORT_HASH],
        model=run.training.model[:SHORT_HASH],
        size=max(len(asked), 1),
        min_group=run.experiment.privacy.min_group,
        noise=noise,
    )
