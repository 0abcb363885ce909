"""The worker process that `forecase serve` runs."""
