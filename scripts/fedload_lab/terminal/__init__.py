"""What the user sees in a terminal."""

from rich.console import Console


def make_console(stderr: bool = False) -> Console:
    """Markup is off, so that a client's name or a path is only ever text."""
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 160  # a pipe has no width to cut tables down to
    return console
