"""How updates and models get onto the wire and off it. `pipeline.py` shows an update's whole way."""
