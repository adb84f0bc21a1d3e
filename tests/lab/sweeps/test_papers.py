"""What a paper needs of a sweep: fair pairs, names, spreads, and no needless repeats."""

import pandas as pd
import pytest

from fedload_lab import api
from fedload_lab.sweeps.comparison import compare
from fedload_lab.sweeps.used_code import used_code
from tests.support.commands import fedload, refusal

RULES = """
from fedload.federation.rules.base import Rule

SHARE = 0.5

def scaled(round, share):
    return round.model + share * round.mean_change(), {}

half = Rule(lambda round, _: scaled_by_share(round))
whole = Rule(lambda round, _: scaled(round, 1))

def scaled_by_share(round):
    return scaled(round, SHARE)
"""


@pytest.mark.parametrize(
    ("old", "new", "affected"),
    [
        ("SHARE = 0.5", "SHARE = 0.5  # a comment", []),
        ("SHARE = 0.5", "SHARE = 0.5\nclass Plugin(Registry): pass", ["half", "whole"]),
        ("SHARE = 0.5", "SHARE = 0.25", ["half"]),
        ("share * round", "2 * share * round", ["half", "whole"]),
        ("SHARE = 0.5", "SHARE = 0.5\nimport math\nthird = Rule(scaled)", []),
        ("SHARE = 0.5", "SHARE = 0.5\nimport numpy\n_ = numpy.seterr('raise')", ["half", "whole"]),
    ],
)
def test_an_edit_affects_the_objects_that_reach_it(tmp_path, old, new, affected):
    def used(source):
        (file := tmp_path / "rules.py").write_text(source)
        return {name: used_code([f"rules.py:{name}"], (file,)) for name in ("half", "whole")}

    before, after = used(RULES), used(RULES.replace(old, new))
    assert [name for name in before if before[name] != after[name]] == affected


@pytest.mark.slow
def test_editing_one_rule_repeats_only_its_runs(fleet, tmp_path):
    (file := tmp_path / "rules.py").write_text(
        RULES.replace("scaled_by_share(round))", "scaled(round, 0.5))")
    )
    words = [
        "sweep",
        "frugal",
        "--data",
        fleet,
        "--seeds",
        2,
        "--out",
        "sweep",
        "--set",
        "baselines=[]",
        "--set",
        "model.lookback=7d",
    ]
    words += [
        "--vary",
        "aggregation.rule=rules.py:whole,rules.py:half",
        "--name",
        "rules.py:half=Half & half",
    ]
    fedload(*words, "--no-report", cwd=tmp_path)
    before = api.load(tmp_path / "sweep").metrics
    file.write_text(RULES.replace("0.5", "0.25"))
    assert "2 are done already" in fedload(*words, cwd=tmp_path)
    sweep = api.load(tmp_path / "sweep")
    changed = sweep.metrics["rmse"] != before["rmse"]
    assert set(before["setting"][changed]) == {"Half & half"}
    assert len(list((tmp_path / "sweep/replaced").iterdir())) == 2
    means = (
        sweep.metrics.query("setting == 'Half & half' and method == 'global'").groupby("seed")["rmse"].mean()
    )
    spread = abs(means[0] - means[1]) / 2**0.5
    assert (
        rf"Half \& half & {means.mean():.4f} $\pm$ {spread:.4f}"
        in sweep.latex()
        == (tmp_path / "sweep/report/seeds.tex").read_text()
    )
    assert "other settings" in refusal(*words, "--set", "training.rounds=2", cwd=tmp_path)


def test_a_method_is_paired_with_the_same_method_of_the_first_setting():
    errors = {("a", "global"): 1.0, ("a", "personal"): 0.5, ("b", "global"): 0.89, ("b", "personal"): 0.55}
    same = {"task": "", "period": "", "readings": "", "unit": "kW", "role": "train", "seed": 0}
    scores = pd.DataFrame(
        {"setting": setting, "method": method, "client": client, "rmse": rmse} | same
        for (setting, method), rmse in errors.items()
        for client in "xy"
    )
    changes = compare(scores, scores, None).table["change"].tolist()
    assert changes == pytest.approx([float("nan"), float("nan"), -0.11, 0.1], nan_ok=True)


def test_settings_are_paired_on_the_seeds_that_they_share_and_not_ranked_without_one():
    def compared(*runs):
        same = {"task": "", "period": "", "readings": "", "unit": "kW", "role": "train", "method": "global"}
        scores = pd.DataFrame(
            {"setting": setting, "seed": seed, "client": client, "rmse": rmse} | same
            for setting, seed, rmse in runs
            for client in "xyz"
        )
        return compare(scores, scores, None)

    assert compared(("a", 0, 1.0), ("a", 1, 5.0), ("b", 0, 0.9)).table["change"][1] == pytest.approx(-0.1)
    apart = compared(("a", 1, 5.0), ("b", 0, 0.9))
    assert "None is named best" in apart.ranking[0]
    assert "share no seed" in apart.unpaired[0]
