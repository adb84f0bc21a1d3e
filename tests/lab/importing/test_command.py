import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.writing import import_files
from tests.support.commands import fedload, refusal, summary_of
from tests.support.fleets import daily_load, tiny_arguments
from tests.support.imports import import_paths, series_text


@pytest.fixture
def homes(tmp_path):
    table = pd.DataFrame({f"{name} (kWh)": daily_load(seed) for seed, name in enumerate("abcd")})
    table.index = pd.date_range("2024-01-01", periods=720, freq="h", tz="UTC")
    table.iloc[100:172, 0] = 0
    table.iloc[100:136, 1] = np.nan
    table.iloc[200:210, 1] = 0.5
    table.iloc[500:, 2] = np.nan
    table.to_csv(tmp_path / "homes.csv")
    return tmp_path / "homes.csv"


def test_a_dry_run_shows_the_table_and_writes_nothing(homes, tmp_path):
    printed = fedload("import", homes, "--dry-run", "--out", tmp_path / "out")
    rows = {line[0]: " ".join(line.split()[1:]) for line in printed.splitlines() if line[1:3] == "  "}
    assert rows["a"] == "2024-01-01 to 2024-01-30 1h 0.0% none zero 3d yes"
    assert rows["b"] == "2024-01-01 to 2024-01-30 1h 5.0% 36 no value flat 10h yes"
    assert rows["c"].endswith("not for validation, test")
    assert list(tmp_path.iterdir()) == [homes]


def test_a_sample_is_repeatable_and_clients_can_be_named(homes, tmp_path):
    two, three = (import_paths(tmp_path, homes, sample=size).clients for size in (2, 3))
    assert (len(two), len(three)) == (2, 3)
    assert set(two) < set(three)
    assert import_paths(tmp_path, homes, clients=("d", "a")).clients == ["a", "d"]


def test_a_data_set_is_replaced_only_when_asked_and_only_by_a_whole_one(homes, tmp_path):
    first = import_paths(tmp_path, homes)
    before = first.files()
    assert "--overwrite" in refusal("import", homes, "--out", first.folder)
    (tmp_path / "zz.csv").write_text(series_text(range(30)))  # a register, met after the others are written
    with pytest.raises(FedloadError, match="--cumulative"):
        import_files([homes, tmp_path / "zz.csv"], first.folder, ImportOptions(), overwrite=True)
    assert first.files() == before
    assert len(list(tmp_path.iterdir())) == 3

    fedload("import", homes, "--out", first.folder, "--overwrite", "--client", "a")
    assert [path.name for path in first.folder.iterdir()] == ["a"]
    assert "other than a data set" in refusal("import", homes, "--out", tmp_path, "--overwrite")


@pytest.mark.slow
def test_a_run_imports_a_file_and_imports_it_again_only_if_it_changes(homes, tmp_path):
    def run(name):
        return fedload(*tiny_arguments(homes, name, "--set", "model.name=linear"), cwd=tmp_path)

    assert "enough data" in run("first")
    assert "enough data" not in run("second")
    homes.write_text(homes.read_text().replace("d (kWh)", "e (kWh)"))
    run("third")
    assert [list(summary_of(tmp_path / name)["roles"])[-1] for name in ("second", "third")] == ["d", "e"]
    assert len(list((tmp_path / "datasets").iterdir())) == 2
