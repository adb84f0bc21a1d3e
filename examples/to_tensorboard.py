"""Logs each round to TensorBoard. Needs `pip install tensorboard`.

python examples/to_tensorboard.py [LOGS [DATA]]
tensorboard --logdir runs/tensorboard
"""

import sys

from tensorboard.summary import Writer

from fedload.protocol.round_log import RoundLog
from fedload_lab import api

writer = Writer(sys.argv[1] if sys.argv[1:] else "runs/tensorboard")


def log_round(round: RoundLog) -> None:
    numbers = {"validation RMSE": round.rmse, "bytes": round.bytes_up + round.bytes_down}
    for name, value in (numbers | (round.rule_metrics or {}) | (round.trainer_metrics or {})).items():
        if value is not None:
            writer.add_scalar(name, value, step=round.round)
    writer.flush()


print(api.run("frugal", data=sys.argv[2] if sys.argv[2:] else None, on_round=log_round, report=False))
writer.close()
