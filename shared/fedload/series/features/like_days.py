"""What followed on earlier days whose last hours were like today's, as in a heat wave or an absence."""

from fedload.series.features.follow_ups import after_like, distance, regress
from fedload.series.features.view import Feature, Features, View


def like_day_features(view: View) -> Features:
    distances = {}
    for hours in 6, 24:
        past, today = view.before_origin(1, hours), view.history.mean(hours)[view.origins]
        distances[hours] = distance(past, today, view.level)
        slope, predicted = regress(view, past, today, 0.03)
        yield Feature(f"slope_{hours}h", slope, is_load=False)
        yield Feature(f"after_mean_{hours}h", predicted)
    yield from after_like(view, "day", 25 * distances[24] + 5 * distances[6])
