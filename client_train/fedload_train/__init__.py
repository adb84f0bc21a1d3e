"""The training client: it trains on one home's readings and uploads the weights."""
