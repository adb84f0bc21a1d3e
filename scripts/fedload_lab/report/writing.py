"""From runs to the page and its files."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from fedload.errors import FedloadError
from fedload.files import write_atomically
from fedload_lab.report.drawing import figure_style
from fedload_lab.report.exhibit_files import replace_exhibits
from fedload_lab.report.parts import Figure, Section, Table
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections import sections_for
from fedload_lab.report.several import sections_of_several
from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.folder import Focus


def write_report(
    runs: Sequence[RunFolder], page: Path, focus: Focus | None = None, *, is_shared: bool = False
) -> None:
    """The tables and figures go into a folder of the page's name. `focus` is for several runs."""
    views = [RunView(run, is_shared) for run in runs]
    with figure_style():
        if len(views) == 1:
            sections = [section for make in sections_for(views[0]) if (section := make(views[0]))]
        elif untested := [view.folder.path for view in views if not view.summary.has_test]:
            raise FedloadError(f"{untested[0]} has no test period to compare on, so report it alone.")
        elif masked := [view.folder.path for view in views if view.summary.fleet_sums is not None]:
            raise FedloadError(
                f"{masked[0]} is a masked pilot. Runs are compared client by client, so report it alone."
            )
        else:
            sections = sections_of_several(views, focus or Focus())
    subject = (
        f"{len(views)} runs" if len(views) > 1 else "a run" if is_shared else runs[0].path.resolve().name
    )
    write_page(subject, sections, page, is_shared=is_shared)


def write_page(subject: str, sections: list[Section], page: Path, *, is_shared: bool = False) -> None:
    exhibits_folder = page.with_suffix("")
    html = _page(subject, sections, exhibits_folder.name, is_shared)

    files = {}
    for exhibit in (each for section in sections for each in section.exhibits):
        if isinstance(exhibit, Table):
            files[f"{exhibit.name}.csv"] = exhibit.as_csv().encode()
            files[f"{exhibit.name}.tex"] = exhibit.as_latex().encode()
        else:
            files[f"{exhibit.name}.svg"] = exhibit.svg
            files[f"{exhibit.name}.pdf"] = exhibit.pdf
    is_private = any(section.shows_readings for section in sections)
    replace_exhibits(exhibits_folder, files, is_private=is_private)
    write_atomically(page, html.encode(), mode=0o600 if is_private else 0o666)


def _page(subject: str, sections: list[Section], files: str, is_shared: bool) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.tests["figure"] = lambda exhibit: isinstance(exhibit, Figure)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    html, style, script = (
        Path(__file__).with_name("page").joinpath(name).read_text(encoding="utf-8")
        for name in ("page.html", "style.css", "script.js")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"style": style, "script": script, "script_hash": script_hash}
    return environment.from_string(html).render(
        subject=subject, sections=sections, files=files, is_shared=is_shared, **parts
    )
