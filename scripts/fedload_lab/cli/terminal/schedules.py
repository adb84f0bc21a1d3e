"""What `fedload schedule` shows."""

from collections.abc import Sequence

from rich.console import Console

from fedload.protocol.schedule import DayLog, FeederStatus, Schedule, TrainingLog


def describe_training(training: TrainingLog) -> str:
    change = "" if training.rmse_change is None else f"  validation RMSE {training.rmse_change:+.2g}"
    line = f"{training.day}  training {training.run}  {training.outcome}{change}"
    return f"{line}  {training.error or ''}".rstrip()


def describe_schedule(schedule: Schedule) -> str:
    issue = f"{schedule.experiment.model.issue} {schedule.timezone}"
    line = f"{schedule.id}  {schedule.status}  forecasts at {issue}, retrains every {schedule.retrain}"
    return line + f", replays from {schedule.start}" * bool(schedule.start)


def print_schedule(
    console: Console, schedule: Schedule, days: Sequence[DayLog], feeders: Sequence[FeederStatus]
) -> None:
    console.print(describe_schedule(schedule), style="bold")
    lines = [f"Model in use: {schedule.in_use or 'none yet'}. The one before: {schedule.previous or 'none'}."]
    if schedule.status == "active":
        training = (
            f"Run {schedule.training} is training."
            if schedule.training
            else f"Next training: {schedule.next_training}."
        )
        lines.append(f"Next forecast: {schedule.next_day}. {training}")
    lines += map(describe_training, schedule.trainings[-5:])
    for day in days:
        remarks = "  ".join(filter(None, ["made up for later" * day.is_late, day.error]))
        count = f"{day.forecasts} of {day.asked} clients forecast {schedule.times.target_day(day.day)}"
        lines.append(f"{day.day}  {count}  {remarks}".rstrip())
    if days and days[-1].forecasts < days[-1].asked:
        lines.append("A client with no forecast was away, or its own log says why.")
    for line in [*lines, *map(describe_feeder, feeders)]:
        console.print(f"  {line}")


def describe_feeder(status: FeederStatus) -> str:
    parts = []
    if forecast := status.forecast:
        parts.append(f"The expected peak on {forecast.day} is {forecast.peak:,.4g} {forecast.unit}.")
        if forecast.chance_above_rating is not None:
            parts.append(
                f"The chance that it passes {forecast.rating:,g} is {forecast.chance_above_rating:.1%}."
            )
    if errors := status.recent_errors:
        parts.append(
            f"Over {errors.days} days the RMSE was {errors.rmse['feeder']:,.4g}, and that of week_mean "
            f"{errors.rmse['week_mean']:,.4g}."
        )
    return f"{status.feeder}: {' '.join([*parts, status.problem or ''])}".rstrip()
