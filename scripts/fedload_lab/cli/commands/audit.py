from pathlib import Path
from typing import Annotated

from typer import Argument

from fedload_lab.cli.commands.arguments import Workers


def audit(run: Annotated[Path, Argument(help="A complete run's folder.")], workers: Workers = None) -> None:
    """Say what left each home and who saw it. For a lab run, also try two attacks by a curious server.

    \b
    Example: fedload audit runs/first
    """
    from fedload_lab.audit.page import audit_sections
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.report.writing import write_page
    from fedload_lab.runs.folder import RunFolder

    console = make_console()
    sections = audit_sections(RunFolder.open(run), workers, console.print)
    for section in sections:
        console.print(f"\n{section.title}", style="bold")
        console.print(*section.text, sep="\n")
    write_page(f"audit of {run.resolve().name}", sections, run / "audit.html")
    console.print(f"\nAudit: {run / 'audit.html'}")
