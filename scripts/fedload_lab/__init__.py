"""The experimenter's side: the only code that sees more than one client's readings."""
