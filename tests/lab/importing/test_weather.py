import pytest

from fedload.errors import FedloadError
from tests.support.imports import series_text

LOAD = series_text([1, 2] * 3, "time,kW", step="30min")


@pytest.fixture
def weather(tmp_path):
    def write(text):
        (tmp_path / "weather.csv").write_text(text)
        return tmp_path / "weather.csv"

    return write


def test_a_measurement_arrives_when_its_hour_ends_and_a_forecast_at_once(load, weather):
    path = weather(series_text(["10,11", "20,21", "30,31"], "time,Measured,Forecast"))
    imported = load(LOAD, weather=path, step="30min", known_ahead=("Forecast",))
    assert imported.table().fillna(0).to_dict("list") == {
        "power": [1, 2, 1, 2, 1, 2],
        "measured": [0, 10, 10, 20, 20, 30],
        "forecast": [11, 11, 21, 21, 31, 31],
    }
    assert imported.meter()["known_ahead"] == ["forecast"]


def test_finer_weather_is_averaged_and_may_be_on_another_clock(load, weather):
    path = weather(
        series_text([1, 3, 5, -9999, 8, 10], "time,temp", start="2024-01-01 02:00", step="30min", suffix="")
    )
    assert load(LOAD, weather=path, weather_clock="UTC+2").table().temp.tolist() == [2, 5, 9]


def test_each_client_gets_its_own_station_or_else_the_mean(load, weather):
    homes = series_text(["1,2", "2,1"], "time,a (kW),b (kW)")

    def temperatures(first, second):
        text = series_text([f"{first},10"] * 2, "time,station,temp") + series_text([f"{second},20"] * 2, "")
        imported = load(homes, weather=weather(text), wide=True)
        return [imported.table(client).temp.iloc[0] for client in "ab"]

    assert temperatures("b", "a") == [20, 10]
    assert temperatures("north", "south") == [15, 15]


def test_a_column_known_ahead_must_exist(load):
    with pytest.raises(FedloadError, match="--known-ahead names 'temp'"):
        load(LOAD, known_ahead=("temp",))
