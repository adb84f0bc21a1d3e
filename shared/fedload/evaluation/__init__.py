"""How good a forecast is, and what a run costs."""
