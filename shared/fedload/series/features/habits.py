"""The load on earlier days, at the target's time of day and in the hours on either side."""

from fedload.series.features.view import Feature, Features, View


def habit_features(view: View) -> Features:
    days, decay = view.days, view.history.decay
    month, fresh, weekday = decay(10, 28), decay(3, 28), decay(60) * (view.ages % 7 == 0)
    yield from (Feature(f"day_{back}", days.day(back)) for back in (1, 2, 7))
    yield Feature("usual", days.mean(month))
    yield Feature("fresh_usual", days.mean(fresh))
    yield Feature("long_usual", days.mean(decay(40)))
    yield Feature("usual_on_days_alike", days.mean(decay(14, 28) * view.is_alike))
    yield Feature("long_usual_on_days_alike", days.mean(decay(40) * view.is_alike))
    yield Feature("usual_on_weekday", days.mean(weekday))
    for side, shift in ("earlier", -1), ("later", view.history.steps(1)):
        beside = view.earlier_days(view.targets, shift, hours=1)
        yield Feature(f"{side}_day_1", beside.day(1))
        yield Feature(f"{side}_usual", beside.mean(month))
        yield Feature(f"{side}_fresh_usual", beside.mean(fresh))
        yield Feature(f"{side}_usual_on_weekday", beside.mean(weekday))
    percents = 10, 50, 90
    for percent, values in zip(percents, days.percentiles(percents, 28), strict=True):
        yield Feature(f"percentile_{percent}", values)
    lags = [view.at_lag(back) for back in (1, 2, 3)]
    yield from (Feature(f"usual_at_lag_{back}", past.mean(month)) for back, past in enumerate(lags, 1))
    yield Feature("long_usual_at_lag_1", lags[0].mean(decay(40)))
    yield Feature("history", days.present[..., :28].mean(axis=-1), is_load=False)
