from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fedload_lab.cli.commands.arguments import require_full_install


def import_(
    files: Annotated[
        list[Path] | None, Argument(help="CSV, Parquet, xlsx or Green Button files, or folders of them.")
    ] = None,
    out: Annotated[Path | None, Option(help="The data set's folder.")] = None,
    append: Annotated[
        bool, Option("--append", help="Add rows and clients to the data set, or rows to one client's folder.")
    ] = False,
    unit: Annotated[str | None, Option(help="W, kW or MW; or Wh, kWh or MWh in each interval.")] = None,
    timezone: Annotated[
        str | None, Option(help="The local zone, such as Europe/London or UTC-08:00.")
    ] = None,
    country: Annotated[
        str | None, Option(help="For holidays, such as US or GB-ENG. The default is the zone's.")
    ] = None,
    clock: Annotated[
        str | None, Option(help="The zone that stamps are written in, if not the local one.")
    ] = None,
    step: Annotated[
        str | None, Option(help="The data set's time step, such as 15min. The default is 1h.")
    ] = None,
    stamps: Annotated[
        Literal["start", "end"] | None, Option(help="Where in its interval a stamp lies.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="The order of dates such as 01/02/24.")
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None,
    missing: Annotated[list[str] | None, Option(help="A word or number that means no reading.")] = None,
    cumulative: Annotated[bool | None, Option(help="Whether values are a meter's running total.")] = None,
    solar: Annotated[
        bool, Option("--solar", help="Take solar output, not use (Ausgrid, Pecan Street).")
    ] = False,
    time_column: Annotated[
        list[str] | None, Option(help="The stamps. Give it twice for a date and a time.")
    ] = None,
    id_column: Annotated[str | None, Option(help="The clients' ids.")] = None,
    value_column: Annotated[list[str] | None, Option(help="The readings. Several are added up.")] = None,
    export_column: Annotated[
        list[str] | None, Option(help="Readings to subtract from --value-column.")
    ] = None,
    export_rows: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Subtract the rows with this label, and add up the rest."),
    ] = None,
    import_rows: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Add up only the rows with this label.")
    ] = None,
    wide: Annotated[bool, Option("--wide", help="Each column is a client.")] = False,
    id_from_path: Annotated[
        str | None, Option(metavar="REGEX", help="A pattern for each file's path, whose group is the id.")
    ] = None,
    weather: Annotated[Path | None, Option(help="A weather table to join.")] = None,
    weather_clock: Annotated[
        str | None, Option(help="The zone of the weather's stamps, if not the local one.")
    ] = None,
    known_ahead: Annotated[list[str] | None, Option(help="A column that is known in advance.")] = None,
    feeders: Annotated[
        Path | None, Option(help="A table with the columns client and feeder, and perhaps rating.")
    ] = None,
    feeder_column: Annotated[str | None, Option(help="The column that names each client's feeder.")] = None,
    client: Annotated[list[str] | None, Option(help="Take only this client.")] = None,
    sample: Annotated[
        int | None, Option(min=1, help="Take this many clients, the same ones every time.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the table and write nothing.")] = False,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Replace the data set or, with --append, take rows that look misread."),
    ] = False,
) -> None:
    """Make a data set from meter files. To give an option several values, repeat it.

    \b
    Example: fedload import homes.csv --unit kWh --timezone Europe/London --out datasets/homes
    """
    from fedload.errors import FedloadError
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.appending import import_progress, print_appended
    from fedload_lab.importing.appending import append_files
    from fedload_lab.importing.options import ImportOptions

    if not (files or (append and (feeders or weather))):
        raise FedloadError("Name the files to import.")
    if append and not out:
        raise FedloadError("Name the data set to append to with --out.")
    if not (out or dry_run):
        raise FedloadError("Name the new data set's folder with --out, or add --dry-run.")
    options = ImportOptions(
        unit=unit,
        timezone=timezone,
        country=country,
        clock=clock,
        step=step,
        stamps=stamps,
        dates=dates,
        decimal=decimal,
        missing=tuple(missing or ()),
        cumulative=cumulative,
        solar=solar,
        time_columns=tuple(time_column or ()),
        id_column=id_column,
        value_columns=tuple(value_column or ()),
        export_columns=tuple(export_column or ()),
        import_rows=tuple(import_rows or ()),
        export_rows=tuple(export_rows or ()),
        wide=wide,
        id_from_path=id_from_path,
        weather=weather,
        weather_clock=weather_clock,
        known_ahead=tuple(known_ahead or ()),
        clients=tuple(client or ()),
        sample=sample,
        feeders=feeders,
        feeder_column=feeder_column,
    )
    console = make_console()
    if append and out:
        with import_progress(console) as progress:
            appended = append_files(
                files or [], out, options, is_sure=overwrite, is_dry_run=dry_run, progress=progress
            )
        print_appended(console, appended, is_dry_run=dry_run)
        return
    require_full_install()
    from fedload_lab.cli.terminal.imports import print_findings
    from fedload_lab.importing.writing import import_files

    with import_progress(console) as progress:
        findings = import_files(files or [], None if dry_run else out, options, overwrite, progress)
    print_findings(console, findings)
    console.print(
        "Nothing was written." if dry_run else f"Wrote {out}. Run it with: fedload run --data {out}"
    )
