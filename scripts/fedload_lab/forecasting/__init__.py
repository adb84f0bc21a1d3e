"""The next forecast from a finished model: for one client, for a fleet, or on a device."""
