"""Encoding and decoding updates and models for sending. `pipeline.py` shows every stage of an update."""
