"""Exactly-once processing: checkpoints, fencing, the outbox, watermarks and recovery."""
