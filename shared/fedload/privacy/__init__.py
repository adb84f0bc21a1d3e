"""Masked sums and differential privacy: the cryptography, the noise, and a device's own policy."""
