"""What could be done without federation: training alone, or gathering the readings in one place.

The lab trains these itself after a run, so they cost the run no bytes.
"""
