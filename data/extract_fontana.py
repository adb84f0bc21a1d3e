"""Makes data/fontana from its authors' wheel:

pip download --no-deps citylearn==2.1.2
python data/extract_fontana.py CityLearn-2.1.2-py3-none-any.whl NEW_FOLDER
"""

import sys
from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from fedload.series.readings import TARGET, Meter, Readings, write_readings

# The rows are clock hours, 24 in every day, so a fixed offset keeps each at its hour of the day.
METER = Meter(timezone="UTC-08:00", unit="kW", step="1h", country="US")
START = int(datetime.fromisoformat("2016-07-31T23:00:00-08:00").timestamp())


def extract(wheel: Path, out: Path) -> None:
    with ZipFile(wheel) as archive:
        for number in range(1, 18):
            name = f"citylearn/data/citylearn_challenge_2022_phase_all/Building_{number}.csv"
            with archive.open(name) as file:
                energy = pd.read_csv(file)["Equipment Electric Power [kWh]"]
            readings = Readings(METER, START, {TARGET: energy.round(3).to_numpy(float)})
            write_readings(out / f"house-{number:02}", readings)


if __name__ == "__main__":
    extract(Path(sys.argv[1]), Path(sys.argv[2]))
