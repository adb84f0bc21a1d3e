"""XCFL (Energies 18(9), 2380), as fedload reconstructs it: p_k ~ sum_f (delta_kf / D_f) a_f r_f.

delta_kf is client k's share of mean absolute SHAP for feature f, D_f = sum_k delta_kf, a_f = D_f / sum D,
and r_f = 1 / sum_j |corr(f, j)|. D_f cancels, which leaves p_k ~ sum_f delta_kf r_f.
"""

from typing import Literal

from fedload.basics import Document, Floats
from fedload.federation.rules.base import Round, Rule, State, Update


class Settings(Document):
    weights: Literal["shap", "samples", "r2"] = "shap"


def xcfl(round: Round, settings: Settings) -> tuple[Floats, State]:
    def share(update: Update) -> float:
        if settings.weights == "shap":
            return float((update.importance * round.distinctness).sum())
        return update.samples if settings.weights == "samples" else max(update.r2, 0)

    shares = [share(update) for update in round.updates]
    return round.model + round.mean_change(shares) if any(shares) else round.plain_mean(), {}


XCFL = Rule(xcfl, Settings, needs_importance=True)
