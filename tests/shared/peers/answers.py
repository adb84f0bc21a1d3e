"""Runs in the peers' own environment: reads a question as JSON, and prints another library's answer."""

import json
import sys

import numpy as np


def flower(strategy, settings, start, rounds):
    from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
    from flwr.serverapp import strategy as strategies
    from flwr.supercore.task_identity import TaskIdentity

    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    rule, model, models = getattr(strategies, strategy)(**settings), np.array(start), []
    rule.current_arrays = {"0": model}
    for number, updates in enumerate(rounds, 1):
        contents = [
            RecordDict(
                {"arrays": ArrayRecord([model + change]), "metrics": MetricRecord({"num-examples": samples})}
            )
            for change, samples in updates
        ]
        replies = [Message(content, reply_to=Message(RecordDict(), 1, "train")) for content in contents]
        if strategy == "FedAdam":  # undo its bias correction, which the paper's rule does not have
            correction = np.sqrt(1 - rule.beta_2 ** (number + 1)) / (1 - rule.beta_1 ** (number + 1))
            rule.eta = settings["eta"] / correction
        [model] = rule.aggregate_train(number, replies)[0].to_numpy_ndarrays()
        rule.current_arrays = {"0": model}
        models.append(model.tolist())
    return models


def shapley(mixing, rows, background):
    import shap

    explainer = shap.KernelExplainer(
        lambda rows: np.tanh(rows @ np.transpose(mixing)).prod(axis=1), np.array(background)
    )
    return explainer.shap_values(
        np.array(rows), nsamples=2 ** len(rows[0]), l1_reg=False, silent=True
    ).tolist()


def epsilons(cases):
    import dp_accounting

    return [
        dp_accounting.rdp.RdpAccountant()
        .compose(dp_accounting.GaussianDpEvent(multiplier), rounds)
        .get_epsilon(delta)
        for multiplier, rounds, delta in cases
    ]


if __name__ == "__main__":
    peers = {"flower": flower, "shapley": shapley, "epsilons": epsilons}
    print(json.dumps(peers[sys.argv[1]](**json.load(sys.stdin))))
