"""Shapes of table, kinds of file, and the ways in which people save them."""

import bz2
import gzip
import lzma
import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.errors import FedloadError
from fedload_lab.importing.names import folder_names
from tests.support.imports import import_paths, series_text

TIMES = pd.date_range("2024-01-12", periods=48, freq="h")
WIDE = pd.DataFrame(np.random.default_rng(0).uniform(0, 3000, (48, 2)).round(2), TIMES, ["007", "müller"])
LONG = WIDE.rename_axis("ds").reset_index().melt("ds", var_name="unique_id", value_name="y")
KNOWN = {"unit": "kWh", "timezone": "UTC"}


def assert_is_the_sample(imported):
    assert [imported.power(client) for client in imported.clients] == WIDE.T.to_numpy().tolist()
    assert imported.clients[0] == "007"
    assert imported.meter(imported.clients[1])["source_id"].lower() == "müller"
    assert {imported.start(client) for client in imported.clients} == {"2024-01-12T00:00:00Z"}


def grouped(number, thousands, decimal):
    return f"{number:,.2f}".translate({ord(","): thousands, ord("."): decimal})


SAVED = {
    "plain": lambda csv: csv().encode(),
    "semicolons and decimal commas": lambda csv: csv(sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda csv: csv(decimal=",").encode(),
    "thousands": lambda csv: csv(float_format=lambda number: grouped(number, ",", ".")).encode(),
    "German thousands": lambda csv: csv(
        sep=";", float_format=lambda number: grouped(number, ".", ",")
    ).encode(),
    "French thousands": lambda csv: csv(
        sep=";", float_format=lambda number: grouped(number, "\u202f", ",")
    ).encode(),
    "all quoted": lambda csv: csv(quoting=1).encode(),
    "padded": lambda csv: csv().replace(",", " , ").encode(),
    "BOM and CRLF": lambda csv: csv(lineterminator="\r\n").encode("utf-8-sig"),
    "CR": lambda csv: csv(lineterminator="\r").encode(),
    "UTF-16 with tabs": lambda csv: csv(sep="\t").encode("utf-16"),
    "Windows-1252": lambda csv: csv().encode("cp1252"),
    "title": lambda csv: f"Meter export,,\nCreated,2024-02-01 10:00,\n\n{csv()}".encode(),
    "Excel's hint": lambda csv: f"sep=;\n{csv(sep=';')}".encode(),
    "empty rows": lambda csv: csv().replace("\n", "\n\n,,\n \n").encode(),
    "trailing separators": lambda csv: csv(lineterminator=",\n").encode(),
    "header again": lambda csv: (csv() + csv()).encode(),
    "upper case": lambda csv: csv().upper().encode(),
    "US dates": lambda csv: csv(date_format="%m/%d/%Y %I:%M %p").encode(),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("shape", ["wide", "long"])
def test_a_table_is_the_same_however_it_is_saved(load, shape, way):
    table = WIDE.rename_axis("time").reset_index() if shape == "wide" else LONG
    assert_is_the_sample(
        load(
            SAVED[way](lambda **options: table.to_csv(index=False, **options)), wide=shape == "wide", **KNOWN
        )
    )


@pytest.mark.parametrize("table", [WIDE, LONG], ids=["wide", "long"])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_kinds_of_file_as_pandas_writes_them(tmp_path, table, suffix):
    path = tmp_path / f"homes.{suffix}"
    {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}[suffix](path)
    assert_is_the_sample(import_paths(tmp_path, path, wide=table is WIDE, **KNOWN))


@pytest.mark.parametrize(
    ("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_compressed_files_and_one_cut_short(load, suffix, compress):
    content = compress(LONG.to_csv(index=False).encode())
    assert_is_the_sample(load(content, f"homes.csv.{suffix}", **KNOWN))
    with pytest.raises(FedloadError, match="cannot be read"):
        load(content[:-20], f"homes.csv.{suffix}", **KNOWN)


def test_a_file_a_sheet_or_a_folder_for_each_client(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book, ZipFile(tmp_path / "all.zip", "w") as archive:
        pd.DataFrame({"About": ["Two homes"]}).to_excel(book, sheet_name="Notes")
        for client in WIDE:
            table = WIDE[client].rename("load").rename_axis("time")
            table.to_excel(book, sheet_name=client)
            archive.writestr(f"export/{client}.csv", table.to_csv())
            for path in f"files/{client}.csv", f"folders/{client}/readings.csv":
                (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
                table.to_csv(tmp_path / path)
    (tmp_path / "files" / "README.txt").write_text("Two homes")
    for source in "book.xlsx", "all.zip", "files", "folders":
        assert_is_the_sample(import_paths(tmp_path, tmp_path / source, **KNOWN))


def test_a_home_may_span_files(tmp_path):
    for folder in "long", "single":
        (tmp_path / folder).mkdir()
    LONG[:70].to_csv(tmp_path / "long" / "b.csv", index=False)
    LONG[60:].to_csv(tmp_path / "long" / "a.csv", index=False, sep=";", decimal=",")
    assert_is_the_sample(import_paths(tmp_path, tmp_path / "long", **KNOWN))
    for client in WIDE:
        for day in "2024-01-12", "2024-01-13":
            WIDE[client][day].rename("load").to_csv(tmp_path / "single" / f"{client}_{day}.csv")
    assert_is_the_sample(import_paths(tmp_path, tmp_path / "single", id_from_path=r"([^/]+)_2024", **KNOWN))


def test_chunks_leave_no_seam(load, monkeypatch):
    monkeypatch.setattr("fedload_lab.importing.table.MAX_ROWS_AT_ONCE", 7)
    assert_is_the_sample(load(LONG.sample(frac=1, random_state=0).to_csv(index=False), **KNOWN))


def test_columns_that_cannot_be_known_are_named_by_options(load):
    text = series_text(["1,2", "4,3"], "time,load_kw,solar_kw")
    with pytest.raises(FedloadError, match=r"'load_kw', 'solar_kw'.*--value-column"):
        load(text)
    assert load(text, value_columns=("Solar kW",)).table().to_dict("list") == {
        "power": [2, 3],
        "load_kw": [1, 4],
    }
    assert load(text, wide=True).clients == ["load", "solar"]
    with pytest.raises(FedloadError, match="no column 'use'"):
        load(text, value_columns=("use",))
    foreign = LONG.set_axis(["wann", "wer", "wieviel"], axis=1).to_csv(index=False)
    with pytest.raises(FedloadError, match=r"one time in 'wann'\. The rows differ in 'wer'.*--id-column"):
        load(foreign, **KNOWN)
    assert_is_the_sample(load(foreign, id_column="wer", **KNOWN))


def test_weather_beside_the_load_is_an_input_and_not_a_client(load):
    imported = load(series_text(["1,20", "2,19"], "time,Verbrauch (kWh),Temperatur"))
    assert imported.table().to_dict("list") == {"power": [1, 2], "temperatur": [20, 19]}
    wide = series_text(["1,2,3,20", "2,1,3,19"], "time,home-a,home-b,Total,temperature")
    assert load(wide, unit="kW").clients == ["home-a", "home-b"]


def test_a_mark_that_could_be_either_is_not_guessed(load):
    text = "time;kWh\n2024-01-01 00:00Z;1.234\n2024-01-01 01:00Z;2.500\n"
    with pytest.raises(FedloadError, match="--decimal"):
        load(text)
    assert [load(text, decimal=mark).power() for mark in ".,"] == [[1.234, 2.5], [1234, 2500]]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.csv", "is empty"),
        (b"time,kWh\n", "a.csv", "no rows below the header"),
        (b"2024-01-01 00:00Z,1\n2024-01-01 01:00Z,2\n", "a.csv", "no header row"),
        (b"time,kWh\n2024-01-01 00:00Z,1\n2024-01-01 01:00Z,2,5\n", "a.csv", "line 3: has more cells"),
        (b"time,kWh\n2024-01-01 00:00Z,1\n2024-01-01 01:00Z,2,5,6\n", "a.csv", "line 3: has more cells"),
        (b"time,home 1,home 1\n2024-01-01 00:00Z,1,2\n", "a.csv", "more than one column is named home 1"),
        (b"time,id,kWh\n2024-01-01 00:00Z,a,1\n2024-01-01 01:00Z,,2\n", "a.csv", "line 3: 'id' is empty"),
        (b"date,kWh\n2024-01-01,9\n2024-01-02,8\n2024-01-03,9\n", "a.csv", "1d apart"),
        (bytes(range(256)) * 20, "a.csv", "a.csv"),
        (b"x" * 3_000_000, "a.csv", "a.csv"),
        (b"text", "a.xlsx", "cannot be read"),
        (b"text", "a.parquet", "cannot be read"),
        (b"text", "a.zip", "cannot be read"),
        (b"<feed>", "a.xml", "cannot be read"),
        (b"<html/>", "a.xml", "no Green Button readings"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_nothing_is_written(load, tmp_path, content, name, message):
    with pytest.raises(FedloadError, match=message):
        load(content, name, **KNOWN)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@given(st.sets(st.text(min_size=1) | st.sampled_from(["a", "A", "..", "../a", "a/b", "a b", "-a"])))
def test_folder_names_are_safe_and_distinct_on_any_file_system(ids):
    names = folder_names(ids).values()
    assert len({name.lower() for name in names}) == len(ids)
    assert all(re.fullmatch("[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name) for name in names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (series_text(["1,2", "2,1"], "time,House (kWh),Solar (kWh)"), "could each be the load"),
        (
            series_text(["1,2"], "time,a01,a02") + series_text(["1,2"], "time,a02,a01", start="2024-01-02"),
            "line 3: a second table",
        ),
        (series_text([1]) + "Meter B\n" + series_text([2], start="2024-01-02"), "line 4: a second table"),
        ("time,kWh\n2024-12-01 00:00,1\n13/01/2024 00:00,2\n", "mixes dates"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(load, text, message):
    with pytest.raises(FedloadError, match=message):
        load(text, **KNOWN)


def test_clients_may_have_names_like_other_things(load):
    names = ["HR", "NO", "North End", "Temple Street", "Windsor"]
    imported = load(
        series_text(["1507,2,1.12,3,4", "1508,1,1.13,2,3"], f"time,{','.join(names)}"), unit="kW", wide=True
    )
    assert [imported.meter(client).get("source_id", client) for client in imported.clients] == names


def test_two_files_are_one_client_only_when_asked(tmp_path):
    for path in "a/2023.csv", "b/2023.csv", "b/2024.csv":
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(series_text([1, 2], start=f"{path[2:6]}-01-01"))
    with pytest.raises(FedloadError, match="would both be the client '2023'"):
        import_paths(tmp_path, tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(("first", "count"), [(0, 24), (1, 24), (1, 48)])
def test_a_row_for_each_day_with_numbered_columns(load, first, count):
    header = ",".join(f"HH{number}" for number in range(first, first + count))
    imported = load(f"date,{header}\n2024-01-01,{','.join(['7'] + ['1'] * (count - 1))}", **KNOWN)
    assert (imported.start(), imported.power()[:2]) == (
        "2024-01-01T00:00:00Z",
        [7, 1] if count == 24 else [8, 2],
    )
