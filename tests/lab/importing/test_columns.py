"""Which columns and rows are the load: a table is read unasked only where it has one reading."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedload.errors import FedloadError
from tests.support.imports import import_text, series_text

TIMES = pd.date_range("2024-01-15", periods=48, freq="h", tz="UTC")
A, B = np.random.default_rng(0).uniform(0.1, 3, (2, 48)).round(2)
CLEAN = [
    *(
        pd.DataFrame({"time": TIMES, name: A})
        for name in ("Usage (kWh)", "kWh", "load", "Kulutus", "Kulutus (kWh)")
    ),
    pd.DataFrame({"time": TIMES, "Import (kWh)": A, "Export (kWh)": B}),
    pd.DataFrame({"time": TIMES, "house 1": A, "house 2": B}),
    pd.DataFrame({"time": TIMES, "MAC001": A, "MAC002": B}),
    pd.DataFrame({"unique_id": np.repeat(["a", "b"], 48), "ds": TIMES.append(TIMES), "y": [*A, *B]}),
    pd.DataFrame({"meter": np.repeat([7, 8], 48), "time": TIMES.append(TIMES), "kWh": [*A, *B]}),
]
# Costs, gas, temperatures and ids, in Finnish, Hungarian, Turkish, Greek and Japanese.
EXTRAS = {
    "cost": (["Hinta", "Költség", "Ücret", "Κόστος", "料金"], ["", " (€)", " EUR", " 1"]),
    "gas": (["Kaasu", "Földgáz", "Doğalgaz", "Αέριο", "ガス"], ["", " (kWh)", " m3", "_kWh"]),
    "temperature": (["Lämpötila", "Hőmérséklet", "Sıcaklık", "Θερμοκρασία", "気温"], ["", " (°C)", " C"]),  # noqa: RUF001
    "id": (["Mittari", "Mérő", "Sayaç", "Μετρητής", "計器番号"], ["", " 1"]),
}


@settings(max_examples=150)
@given(st.sampled_from(CLEAN), st.sampled_from(list(EXTRAS)), st.data())
def test_a_column_under_an_unknown_name_gives_the_clean_result_or_a_question(
    tmp_path_factory, clean, kind, data
):
    random = np.random.default_rng(data.draw(st.integers(0, 9)))
    values = random.uniform(0, 20, len(clean)).round(2)
    if kind == "id":
        values = data.draw(st.sampled_from([17, 400_017, "000400017", 643_000_000_000_000_017, "FI-17"]))
    table = clean.copy()
    name = "".join(data.draw(st.sampled_from(words)) for words in EXTRAS[kind])
    table.insert(data.draw(st.integers(0, clean.shape[1])), name, values)
    folder = tmp_path_factory.mktemp("extra")
    expected = import_text(folder, clean.to_csv(index=False), unit="kWh")
    try:
        found = import_text(folder, table.to_csv(index=False), unit="kWh")
    except FedloadError as error:
        question = str(error)
    else:
        assert [found.power(client) for client in found.clients] == [
            expected.power(client) for client in expected.clients
        ]
        assert kind != "id" or found.files() == expected.files()
        return
    assert "--value-column" in question


@pytest.mark.parametrize(
    "names",
    [
        "L1 (W),L2 (W),L3 (W)",
        "Vaihe 1,Vaihe 2,Vaihe 3",
        "A,B,C",
        "Total,Heat pump,Cost",
        "Phase 01,Phase 02,Phase 03",
        "1.8.1,1.8.2,2.8.1",
        "Forecast [MW],Actual [MW],Error [MW]",
        "Day rate (kWh),Night rate (kWh),Gas",
        "Usage (kWh),Takaisin (kWh),Cost",
    ],
)
def test_columns_that_may_be_parts_of_one_meter_are_not_clients(load, names):
    with pytest.raises(FedloadError, match="could each be the load"):
        load(series_text(["1,2,3", "2,1,4"], f"time,{names}"))


@pytest.mark.parametrize(
    "names", ["house A,house B", "MAC000002,MAC000047", "h-01,h-02", "4711,815", "PT00AA17B,PT00CX29D"]
)
def test_ids_of_one_pattern_are_clients(load, names):
    assert len(load(series_text(["1,2", "2,1"], f"time,{names}"), unit="kW").clients) == 2


def test_gas_alone_is_not_taken_for_the_load(load):
    with pytest.raises(FedloadError, match="no column is clearly the load"):
        load(series_text([1, 2], "time,Gas (kWh)"))


def test_a_column_that_fills_only_far_down_is_not_passed_over(load, monkeypatch):
    monkeypatch.setattr("fedload_lab.importing.readers.text.SAMPLE_ROWS", 5)
    with pytest.raises(FedloadError, match="line 8: 'Takaisin' has numbers further down"):
        load(series_text(["1,", "2,"] * 3 + ["0,4"], "time,Kulutus,Takaisin"), unit="kWh")


def test_an_empty_tariff_is_zero_and_an_empty_phase_is_a_gap(load):
    both = {"value_columns": ("a", "b"), "unit": "kWh"}
    assert load(series_text(["1,", "2,", ",3", ",", ",1"], "time,a,b"), **both).power() == [1, 2, 3, None, 1]
    assert load(series_text(["1,1", "2,", "1,3", "2,1"], "time,a,b"), **both).power() == [2, None, 4, 3]


def labeled(header="time,Laji,kWh", **series):
    return header + "".join(
        series_text([f"{label},{value}" for value in values], "") for label, values in series.items()
    )


def test_rows_with_unknown_labels_are_asked_about_and_then_summed(load):
    text = labeled(Yleinen=[3, 1], Ohjattu=[0.5, 0], Takaisin=[0, 2], Gas=[9, 8])
    with pytest.raises(
        FedloadError, match=r"in 'time'\. The rows differ in 'Laji' \('Yleinen', .*--export-rows"
    ):
        load(text)
    assert load(text, export_rows=("takaisin",)).power() == [3.5, -1]
    assert load(text, import_rows=("Yleinen",), export_rows=("Takaisin",)).power() == [3, -1]
    with pytest.raises(FedloadError, match="No row has the label 'Takaisn'"):
        load(text, export_rows=("Takaisn",))


def test_a_known_export_is_not_set_against_a_label_that_is_unknown(load):
    with pytest.raises(FedloadError, match="--export-rows"):
        load(labeled(Tuotanto=[3, 1], Export=[0, 2]))


def test_a_flag_that_changes_splits_nothing(load):
    assert load(series_text(["A,1", "E,2", "A,1"], "time,Laatu,kWh")).power() == [1, 2, 1]


@pytest.mark.parametrize(
    "text",
    [
        "Unit,Wh\n" + series_text([500, 250], "time,Määrä"),
        "Contract 4.6 kW\nAll values in Wh\nPeak (kW),7\n" + series_text([500, 250], "time,Määrä"),
        series_text([500, 250], "time,Määrä\n(UTC),[Wh]"),
        series_text([500, 250], "time,Määrä (Wh)\n-,-"),
        series_text(["500,Wh", "250,Wh"], "time,Määrä,Yksikkö"),
        series_text(["500,Active (Wh)", "250,Active (Wh)"], "time,Määrä,Laji"),
        series_text(["500,Wh", "250,Wh"], "time,Määrä,Yksikkö") + series_text(["7,kVArh", "9,kVArh"], ""),
    ],
)
def test_a_stated_unit_counts_wherever_it_stands(load, text):
    assert load(text).power() == [0.5, 0.25]
    with pytest.raises(FedloadError, match="in Wh, but --unit says kWh"):
        load(text, unit="kWh")


@pytest.mark.parametrize("header", ["実績(万kW)", "Load (1000 kWh)"])
def test_a_multiple_of_a_unit_is_not_that_unit(load, header):
    with pytest.raises(FedloadError, match="which unit"):
        load(series_text([1, 2], f"time,{header}"))


@pytest.mark.parametrize("label", ["", "Yhteensä"])
def test_a_last_row_of_totals_is_passed_over(load, label):
    assert load(series_text([1, 2]) + f"{label},3\n").power() == [1, 2]


def test_a_small_table_above_the_header_is_a_title(load):
    title = "Identifiant;Date de debut;Pas\n09999000011122;14/06/2025;60\n"
    assert load(title + series_text([1, 2] * 3, "Horodate,kWh").replace(",", ";")).power() == [1, 2] * 3
