def import_() -> None:
    """Import."""
