"""Replays a log through Kafka, to a live process or to a sandboxed worker."""
