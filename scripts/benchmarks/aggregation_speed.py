"""CPU time of each rule for 14 clients of the paper's LSTM: python scripts/benchmarks/aggregation_speed.py"""

import time
from itertools import accumulate, pairwise
from statistics import median

import numpy as np

from fedload.experiment.choices import RULES
from fedload.federation.rules import find_rule
from fedload.federation.rules.base import Round, Update

LAYER_SIZES = [16_896, 650, 5_504, 330, 11]


def main() -> None:
    random = np.random.default_rng(0)
    layers = [slice(*ends) for ends in pairwise(accumulate(LAYER_SIZES, initial=0))]
    for name in RULES:
        rule, _ = find_rule(name, {}, ())
        model, seconds = random.normal(size=sum(LAYER_SIZES)), []
        round = Round(0, model, [])
        for number in range(1, 22):
            updates = [
                Update(
                    f"{client:02}", model + random.normal(0, 0.01, len(model)), 6000, importance=np.ones(1)
                )
                for client in range(14)
            ]
            round = Round(number, model, updates, round.state, layers, 14, np.ones(1))
            started = time.process_time()
            _, state = rule.aggregate(round, rule.settings())
            seconds.append(time.process_time() - started)
            round = Round(number, model, [], state)
        print(f"{name:>13}  {1000 * median(seconds):6.2f} ms")


if __name__ == "__main__":
    main()
