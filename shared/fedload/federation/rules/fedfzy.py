"""FedFZY (Energies 18(24), 6511), as fedload reconstructs it: w + s sum_k p_k F(e, c).

For each client and weight, e = d_k / s and c = (d_k - that client's previous d) / s, clipped to [-1, 1],
with d_k = w_k - w. In each layer, s is 3 times the clients' median RMS of d. F is a fuzzy controller.
"""

from typing import Literal

import numpy as np
from pydantic import field_validator

from fedload.basics import Document, Floats
from fedload.federation.rules.base import Round, Rule, State


class Settings(Document):
    table: str | tuple[tuple[float, ...], ...] = "damping"
    rules: Literal[9, 25] = 25  # the number of fuzzy rules, if `table` is a name

    @field_validator("table")
    @classmethod
    def _is_a_table(cls, table: str | tuple[tuple[float, ...], ...]) -> object:
        is_square = (
            not isinstance(table, str) and len(table) > 1 and all(len(row) == len(table) for row in table)
        )
        if not is_square and table not in ("damping", "textbook"):
            raise ValueError("must be damping, textbook, or a square list with a row for each e")
        return table

    def outputs(self) -> Floats:
        if not isinstance(self.table, str):
            return np.array(self.table, np.float32)
        centers = np.linspace(-1, 1, round(self.rules**0.5), dtype=np.float32)
        e, c = centers[:, None], centers[None, :]
        outputs: Floats = np.clip(e - c / 2 if self.table == "damping" else e + c, -1, 1)
        return outputs


def fedfzy(round: Round, settings: Settings) -> tuple[Floats, State]:
    changes = {update.client: (update.weights - round.model).astype(np.float32) for update in round.updates}
    scale = np.zeros(len(round.model), np.float32)
    for layer in round.layers:
        scale[layer] = 3 * np.median([np.sqrt(np.mean(change[layer] ** 2)) for change in changes.values()])
    inverse = 1 / np.where(scale > 0, scale, 1)
    table, samples = settings.outputs(), sum(update.samples for update in round.updates)
    output = np.zeros(len(round.model))
    for update, change in zip(round.updates, changes.values(), strict=True):
        turn = change - round.state.get(update.client, change).astype(np.float32)
        output += update.samples / samples * control(table, change * inverse, turn * inverse)
    model = round.model + scale * output
    return model if scale.all() else np.where(scale > 0, model, round.plain_mean()), changes


def control(table: Floats, e: Floats, c: Floats) -> Floats:
    """The fuzzy controller: evenly spaced triangles, product inference and a weighted mean of singletons.

    At most two triangles fire for an input and their degrees add up to 1, so this is bilinear interpolation.
    """
    size, outputs = len(table), table.ravel()
    (row, in_next_row), (column, in_next_column) = _fuzzify(e, size), _fuzzify(c, size)
    cell = (row * size + column).astype(np.intp)

    lower, upper = outputs.take(cell), outputs.take(cell + size)
    lower += (outputs.take(cell + 1) - lower) * in_next_column
    upper += (outputs.take(cell + size + 1) - upper) * in_next_column
    output: Floats = lower + (upper - lower) * in_next_row
    return output


def _fuzzify(values: Floats, size: int) -> tuple[Floats, Floats]:
    """The lower of the two triangles that each value lies in, and its degree in the upper."""
    position = (np.clip(values, -1, 1) + 1) * ((size - 1) / 2)
    lower = np.minimum(np.floor(position), size - 2)
    return lower, position - lower


FEDFZY = Rule(fedfzy, Settings, needs_whole_updates=True)
