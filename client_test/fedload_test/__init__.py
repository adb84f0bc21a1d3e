"""The testing client: it scores models on one home's readings, and may not upload one."""
